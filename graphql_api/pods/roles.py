"""A request for one workload whose pods are not all alike, and what a feature adds to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL
from graphql_api.pods.request import MOST_REPLICAS, LaunchRequest
from graphql_api.pods.template import Attachment
from graphql_api.workloads.locality import Locality
from graphql_api.workloads.spec import Use

# By name, in the order of their ranks.
Roles = Mapping[str, LaunchRequest]

# A role's name is part of its pods' host names, which have at most 63 characters.
ROLE_NAME = replace(DNS_LABEL, longest=16)
MOST_ROLES = 8


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What all the pods get besides. It is Moorage's own, so it is not checked as input is."""

    variables: Mapping[str, str] = field(default_factory=dict)
    attachments: tuple[Attachment, ...] = ()
    uses: tuple[Use, ...] = ()
    locality: Locality | None = None


NO_EXTRAS = Extras()


def check_roles(roles: Roles) -> None:
    if not 1 <= len(roles) <= MOST_ROLES:
        raise BadInput("roles", f"must have between 1 and {MOST_ROLES} roles")
    for name, request in roles.items():
        ROLE_NAME.check("roles.name", name)
        request.check()
    if sum(each.replicas for each in roles.values()) > MOST_REPLICAS:
        raise BadInput("roles", f"have more than {MOST_REPLICAS} replicas together")
    if all(each.is_auxiliary for each in roles.values()):
        raise BadInput("roles", "are all auxiliary; one at least must do the work, and end")
