"""Whether Moorage's copies can be trusted, and what an administrator should look at."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from graphql_api.backends.freshness import Freshness
from graphql_api.changes.journal import Journal


@dataclass
class Health:
    mirrors: Sequence[Freshness]
    reporters: list[Callable[[], Iterable[str]]]
    journal: Journal
    # The work in the background that has yet to be done for the first time.
    awaited: set[str] = field(default_factory=set)
    is_stopping: bool = False

    @property
    def is_ready(self) -> bool:
        """A stale replica stays ready: the others are no fresher, and reads still work."""
        return self.is_loaded and not (self.awaited or self.is_stopping)

    @property
    def is_loaded(self) -> bool:
        return all(mirror.loaded for mirror in self.mirrors)

    async def require_loaded(self) -> None:
        """Before its first load a mirror is empty, and answers from it would be wrong."""
        for mirror in self.mirrors:
            await mirror.require_loaded()

    async def findings(self) -> list[str]:
        found = [finding for reporter in self.reporters for finding in reporter()]
        return found + await self.journal.stuck()
