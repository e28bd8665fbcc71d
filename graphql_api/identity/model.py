"""Users and groups, read from Keycloak by PrimeHub's conventions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import CPU, MEMORY, NVIDIA_GPU, Resources, parse_quantity

ADMIN_CLIENT = "realm-management"
ADMIN_ROLE = "realm-admin"

# A user's or a group's quota counts all makes of GPU together, under this key.
GPU_POOL = "gpu"

DISPLAY_NAME = "displayName"
ADMINS = "admins"
NAMESPACE = "moorage-namespace"
QUEUE = "moorage-queue"
DEFAULT_DEADLINE = "job-default-active-deadline-seconds"
USER_QUOTA = {CPU: "quota-cpu", MEMORY: "quota-memory", GPU_POOL: "quota-gpu"}
GROUP_QUOTA = {resource: f"project-{attribute}" for resource, attribute in USER_QUOTA.items()}

Attributes = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class User:
    id: str
    username: str
    enabled: bool = True
    email: str | None = None
    first_name: str | None = None
    last_name: str | None = None
    created_ms: int | None = None
    federated: bool = False

    @property
    def is_service_account(self) -> bool:
        return self.username.startswith("service-account-")


@dataclass(frozen=True)
class Group:
    id: str
    name: str
    display_name: str | None = None
    admins: tuple[str, ...] = ()
    roles: frozenset[str] = frozenset()
    makes_admins: bool = False
    namespace: str | None = None
    queue: str | None = None
    user_quota: Resources = field(default_factory=dict)
    group_quota: Resources = field(default_factory=dict)
    default_deadline: int | None = None
    problem: str | None = None


def decode_user(user: Document) -> User:
    return User(
        id=user["id"],
        username=user["username"],
        enabled=user.get("enabled", False),
        email=user.get("email"),
        first_name=user.get("firstName"),
        last_name=user.get("lastName"),
        created_ms=user.get("createdTimestamp"),
        federated=bool(user.get("federationLink")),
    )


def decode_group(group: Document) -> Group:
    """Never fails: an attribute that cannot be read becomes the group's `problem`."""
    attributes: Attributes = group.get("attributes") or {}
    problems: list[str] = []

    def text(attribute: str) -> str | None:
        return next(iter(attributes.get(attribute) or ()), None) or None

    def amount(attribute: str, resource: str) -> int | None:
        if (value := text(attribute)) is None:
            return None
        try:
            return parse_quantity(resource, value, g_is_gib=True)
        except ValueError as error:
            problems.append(f"attribute {attribute}: {error}")
            return None

    def quota(names: Mapping[str, str]) -> Resources:
        amounts = {
            resource: amount(attribute, NVIDIA_GPU if resource == GPU_POOL else resource)
            for resource, attribute in names.items()
        }
        return {resource: limit for resource, limit in amounts.items() if limit is not None}

    return Group(
        id=group["id"],
        name=group["name"],
        display_name=text(DISPLAY_NAME),
        admins=tuple(name for name in attributes.get(ADMINS) or () if name),
        roles=frozenset(group.get("realmRoles") or ()),
        makes_admins=ADMIN_ROLE in (dig(group, "clientRoles", ADMIN_CLIENT) or ()),
        namespace=text(NAMESPACE),
        queue=text(QUEUE),
        user_quota=quota(USER_QUOTA),
        group_quota=quota(GROUP_QUOTA),
        default_deadline=amount(DEFAULT_DEADLINE, "seconds"),
        problem="; ".join(problems) or None,
    )
