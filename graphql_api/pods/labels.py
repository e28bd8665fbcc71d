"""How Moorage marks the objects that it makes."""

from collections.abc import Mapping
from functools import lru_cache

from graphql_api.backends.resources import MANAGED
from graphql_api.base.names import LABEL_VALUE, as_label, escaped_as_jupyterhub
from graphql_api.workloads.spec import Party, WorkloadSpec

WORKLOAD = "moorage.dev/workload"
ATTEMPT = "moorage.dev/attempt"
OWNER = "moorage.dev/owner"
GROUP = "moorage.dev/group"
# On the pods of others that wait in a queue, or have done so.
HELD = "moorage.dev/held"
GATE = "moorage.dev/queue"
_PRIMEHUB = ("primehub.io/user", "primehub.io/group")
POD_LABELS = frozenset((*MANAGED, *_PRIMEHUB, WORKLOAD, ATTEMPT, OWNER, GROUP))


def of_pod(spec: WorkloadSpec, workload_id: str, attempt: int) -> dict[str, str]:
    return {**_of_people(spec.owner, spec.group), WORKLOAD: workload_id, ATTEMPT: str(attempt)}


@lru_cache(maxsize=1024)
def _of_people(owner: Party, group: Party) -> Mapping[str, str]:
    """With PrimeHub's, its webhook counts this pod when it admits one of JupyterHub's."""
    names = (f"escaped-{escaped_as_jupyterhub(each.name)}" for each in (owner, group))
    primehub = dict(zip(_PRIMEHUB, names, strict=True))
    return {
        **MANAGED,
        **(primehub if all(map(LABEL_VALUE.allows, primehub.values())) else {}),
        OWNER: of_id(owner.id),
        GROUP: of_id(group.id),
    }


def of_attempt(workload_id: str, attempt: int) -> dict[str, str]:
    return {WORKLOAD: workload_id, ATTEMPT: str(attempt)}


def of_id(keycloak_id: str) -> str:
    """A UUID stays as it is. The id of a federated user can be any text."""
    return as_label(keycloak_id)
