"""The one set of errors that services raise. `api` maps each to a code.

Every message is shown to the caller, so it names the cause and the fix, and never a secret.
"""

from collections.abc import Mapping, Sequence


class MoorageError(Exception):
    """A failure that the caller is meant to read."""


class Unauthenticated(MoorageError):
    """The request carries no usable credentials."""


class Forbidden(MoorageError):
    """The caller is known, and may not do this."""


class BadInput(MoorageError):
    """One field of the input is wrong."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class NotFound(MoorageError):
    """Something that the input names does not exist."""

    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f'{kind} "{name}" not found')
        self.kind = kind
        self.name = name


class Conflict(MoorageError):
    """The request clashes with what exists. `over` names what is taken, such as "username"."""

    def __init__(self, message: str, *, over: str = "") -> None:
        super().__init__(message)
        self.over = over


class NeverFits(MoorageError):
    """No amount of waiting would let this work start."""

    def __init__(self, message: str, obstacles: Sequence[Mapping[str, str | None]]) -> None:
        super().__init__(message)
        self.obstacles = obstacles


class LimitExceeded(MoorageError):
    """The request is larger than Moorage accepts. `limit` is its name in docs/limits.md."""

    def __init__(self, message: str, limit: str | None = None) -> None:
        super().__init__(message)
        self.limit = limit

    @staticmethod
    def of(limit: str, most: float, unit: str, advice: str) -> "LimitExceeded":
        return LimitExceeded(f"The limit on {limit} is {most:,} {unit}; {advice}.", limit)


class TooFrequent(LimitExceeded):
    """The caller would have been served that many seconds later."""

    def __init__(self, per_second: float, seconds_early: float) -> None:
        message = (
            f"The limit on request rate is {per_second:g} a second for each caller; slow down."
        )
        super().__init__(message, "request rate")
        self.seconds_early = seconds_early


class Unavailable(MoorageError):
    """A store cannot be reached now. `in_doubt` means that a write may still have landed."""

    def __init__(self, service: str, problem: str, *, in_doubt: bool = False) -> None:
        super().__init__(f"{service} is unavailable: {problem}. Try again shortly.")
        self.service = service
        self.problem = problem
        self.in_doubt = in_doubt


class Rejected(MoorageError):
    """A store answered, and said no."""

    def __init__(self, service: str, status: int, problem: str) -> None:
        super().__init__(f"{service} refused the request: {problem}")
        self.service = service
        self.status = status
        self.problem = problem


class NotOffered(BadInput):
    """PrimeHub has this, and Moorage does not."""

    def __init__(self, field: str, what: str, instead: str) -> None:
        super().__init__(field, f"Moorage does not offer {what}; {instead}")
