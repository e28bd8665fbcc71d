"""Where a pod set's data is. Admission knows no more of data than this."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Whereabouts:
    # For messages, such as 'the pond "raw"'.
    what: str
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class LocalClaim:
    """A claim in the pods' own namespace, which serves one node at a time."""

    what: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Locality:
    required: Whereabouts | None = None
    # It goes to these first, and to no others until it has waited so long since its submission.
    preferred: Whereabouts | None = None
    longest_wait_seconds: int = 0
    # All pods that name one of these share a node, which can reach the volumes of them all.
    claims: tuple[LocalClaim, ...] = ()
