"""How Moorage marks the objects that it makes."""

from graphql_api.base.names import as_label

WORKLOAD = "moorage.dev/workload"
ATTEMPT = "moorage.dev/attempt"
OWNER = "moorage.dev/owner"
GROUP = "moorage.dev/group"


def of_id(keycloak_id: str) -> str:
    """A UUID stays as it is. The id of a federated user can be any text."""
    return as_label(keycloak_id)
