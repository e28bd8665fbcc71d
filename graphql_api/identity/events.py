"""What Keycloak's admin events say must be read again."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphql_api.base.documents import Document

# As Moorage names its roles. Any other name might not survive in a path.
_PLAIN_ROLE = re.compile(r"\w[\w:.-]*", re.ASCII)


@dataclass
class Touched:
    realm: bool = False
    clients: bool = False
    user_ids: set[str] = field(default_factory=set)
    group_ids: set[str] = field(default_factory=set)
    # Those created or deleted, by name.
    roles: set[str] = field(default_factory=set)
    # The console names a role by its id, and a rename does not give the new name.
    unnamed_roles: bool = False


def touched_by(events: Iterable[Document]) -> Touched:
    touched = Touched()
    for event in events:
        collection, _, rest = (event.get("resourcePath") or "").partition("/")
        name = rest.partition("/")[0]
        touched.realm |= event.get("resourceType") == "REALM"
        match collection:
            case "clients":
                touched.clients = True
            case "users" if name not in ("profile", ""):
                touched.user_ids.add(name)
            case "groups" if name:
                touched.group_ids.add(name)
            case "roles" if _PLAIN_ROLE.fullmatch(rest) and event["operationType"] != "UPDATE":
                touched.roles.add(name)
            case "roles" | "roles-by-id":
                touched.unnamed_roles = True
    return touched
