"""An edit of a set of ids, such as a group's members."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from graphql_api.base.errors import BadInput


@dataclass(frozen=True)
class Links:
    """An id that is in both lists ends up disconnected."""

    connect: tuple[str, ...] = ()
    disconnect: tuple[str, ...] = ()

    def check(self, field: str, known: Container[str]) -> None:
        for id_ in self.connect:
            if id_ not in known:
                raise BadInput(f"{field}.connect", f'there is none with the id "{id_}"')

    def added(self, is_linked: Callable[[str], bool]) -> list[str]:
        return _distinct(i for i in self.connect if i not in self.disconnect and not is_linked(i))

    def removed(self, is_linked: Callable[[str], bool]) -> list[str]:
        return _distinct(filter(is_linked, self.disconnect))


def _distinct(ids: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(ids))
