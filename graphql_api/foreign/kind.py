"""What has to be known of a kind of job in order to queue it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, Path, dig
from graphql_api.base.quantities import Resources
from graphql_api.foreign.json_patch import Pointer
from graphql_api.foreign.marks import GATE


@dataclass(frozen=True)
class Part:
    """Pods of a job that are alike."""

    name: str
    # Their template, with `metadata` and `spec`, and where it is, unless the operator supplies it.
    template: Document
    pointer: Pointer | None
    count: int = 1
    # How many of them it still needs at once, if fewer.
    needed: int | None = None
    # What the operator adds to each.
    extra: Resources = field(default_factory=dict)


@dataclass(frozen=True)
class End:
    has_succeeded: bool
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None


@dataclass(frozen=True, kw_only=True)
class JobKind:
    resource: Resource
    # The field that holds it back. Without one, a scheduling gate does.
    suspend: Path | None
    parts: Callable[[Document], Iterable[Part]]
    end: Callable[[Document], End | None]
    # Whether its operator says that the pods have gone, once it is suspended.
    is_quiet: Callable[[Document], bool]
    # The field with the seconds after which Kubernetes ends it.
    deadline: Path = ("spec", "activeDeadlineSeconds")
    # Whether it runs on what something else holds, and so is not queued.
    is_exempt: Callable[[Document], bool] = lambda _job: False
    # Why it cannot be queued as it is written.
    problem: Callable[[Document], str | None] = lambda _job: None
    # The status fields that must be cleared before its templates can change.
    freezing: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.resource.kind

    def is_held(self, manifest: Document) -> bool:
        if self.suspend:
            return dig(manifest, *self.suspend) is True
        return {"name": GATE} in (dig(manifest, "spec", "schedulingGates") or ())
