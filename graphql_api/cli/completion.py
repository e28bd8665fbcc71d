"""The names that the shell completes from the server."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from graphql_api.base.errors import MoorageError
from graphql_api.cli.online import with_session

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_PATIENCE_SECONDS = 3
# Some shells evaluate what they are offered.
_PLAIN_NAME = re.compile(r"[-.\w]+")


def _completer(query: str, *path: str) -> Callable[[str], list[str]]:
    """`path` leads through the answer, and through each row of its lists, to the names."""

    async def names(api: "Session") -> set[str]:
        import asyncio

        found = [await asyncio.wait_for(api.field(query), _PATIENCE_SECONDS)]
        for key in path:
            values = [each[key] for each in found if each]
            found = [row for each in values for row in (each if type(each) is list else [each])]
        return set(filter(_PLAIN_NAME.fullmatch, found))

    def complete(incomplete: str) -> list[str]:
        try:
            offered = with_session(names, quiet=True)
        except (MoorageError, TimeoutError):
            return []
        return sorted(name for name in offered if name.startswith(incomplete))

    return complete


def _granted(kind: str) -> Callable[[str], list[str]]:
    query = f"{{ me {{ effectiveGroups {{ {kind} {{ name }} }} }} }}"
    return _completer(query, "effectiveGroups", kind, "name")


workloads = _completer(
    "{ workloads(where: {mine: true}) { edges { node { id } } } }", "edges", "node", "id"
)
groups = _completer("{ me { effectiveGroups { name } } }", "effectiveGroups", "name")
instance_types = _granted("instanceTypes")
images = _granted("images")
