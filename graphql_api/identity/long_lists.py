"""Reads the realm's long lists in pages, since each request has a time-out.

What Keycloak has not cached is slow to read: 5,000 roles in one request have taken it 40 s.
"""

from collections.abc import Iterable

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.documents import Document

_PAGE = 200
# So that a deletion meanwhile cannot hide the row behind it.
_OVERLAP = 10


async def read_users(keycloak: Keycloak, *path: str, brief: bool) -> list[Document]:
    detail = {"briefRepresentation": "true" if brief else "false"}
    return [*(await _by_id(keycloak, path, detail)).values()]


async def read_role_names(keycloak: Keycloak) -> set[str]:
    return {role["name"] for role in (await _by_id(keycloak, ["roles"], {})).values()}


async def read_groups(keycloak: Keycloak, known_ids: Iterable[str]) -> list[Document]:
    """Those at the top. A known one is left out only if Keycloak says that it is gone."""
    full = {"briefRepresentation": "false", "subGroupsCount": "false"}
    groups = await _by_id(keycloak, ["groups"], full)
    # A new name can move a group to a page that has been read.
    for group_id in set(known_ids) - groups.keys():
        if (group := await keycloak.get("groups", group_id)) and not group.get("parentId"):
            groups[group_id] = group
    return [*groups.values()]


async def _by_id(
    keycloak: Keycloak, path: Iterable[str], query: dict[str, str]
) -> dict[str, Document]:
    rows: dict[str, Document] = {}
    while True:
        count = len(rows)
        page = await keycloak.get(*path, **query, first=max(0, count - _OVERLAP), max=_PAGE) or []
        rows |= {row["id"]: row for row in page}
        if len(page) < _PAGE or len(rows) == count:
            return rows
