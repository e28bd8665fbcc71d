"""The GPUs that a pod asks for through Dynamic Resource Allocation, and not by number. No I/O."""

from collections.abc import Callable, Iterable

from graphql_api.base.documents import Document
from graphql_api.base.quantities import Resources, total
from graphql_api.devices.sources.dra import ALL_DEVICES

# The two fields by which a pod can name what it claims.
BY_TEMPLATE, BY_NAME = "resourceClaimTemplateName", "resourceClaimName"

# From such a field and its value, to the GPUs that are yet to be allocated. None if it is missing.
Claims = Callable[[str, str], Resources | None]

_KINDS = {BY_TEMPLATE: "ResourceClaimTemplate", BY_NAME: "ResourceClaim"}


def claimed_gpus(entries: Iterable[Document], claims: Claims) -> Resources:
    """`entries` are a pod's `resourceClaims`. Raises ValueError with a sentence for the user."""
    found = []
    for field, name in ((f, entry[f]) for entry in entries for f in _KINDS if entry.get(f)):
        if (gpus := claims(field, name)) is None:
            raise ValueError(f'the {_KINDS[field]} "{name}" does not exist')
        if ALL_DEVICES in gpus.values():
            raise ValueError(f'the {_KINDS[field]} "{name}" takes all GPUs of a node; give a count')
        found.append(gpus)
    return total(found)
