"""Users and groups, read from Keycloak by PrimeHub's conventions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from graphql_api.base.documents import Document, dig
from graphql_api.base.names import digest, is_numeral
from graphql_api.base.quantities import (
    CPU,
    LARGEST_INT,
    MEMORY,
    NVIDIA_GPU,
    Resources,
    may_be_class,
    parse_quantity,
)

ADMIN_CLIENT = "realm-management"
ADMIN_ROLE = "realm-admin"

# A user's or a group's quota counts all makes of GPU together, under this key.
GPU_POOL = "gpu"

DISPLAY_NAME = "displayName"
ADMINS = "admins"
NAMESPACE = "moorage-namespace"
QUEUE = "moorage-queue"
DEFAULT_DEADLINE = "job-default-active-deadline-seconds"
LONGEST_DEADLINE = "moorage-job-max-active-deadline-seconds"
USER_QUOTA = {CPU: "quota-cpu", MEMORY: "quota-memory", GPU_POOL: "quota-gpu"}
GROUP_QUOTA = {resource: f"project-{attribute}" for resource, attribute in USER_QUOTA.items()}
CLASS_QUOTAS = "moorage-class-quotas"
SHARED_VOLUME = "enabled-shared-volume"
SHARED_VOLUME_CAPACITY = "shared-volume-capacity"
HOME_SYMLINK = "home-symlink"
LAUNCH_GROUP_ONLY = "launch-group-only"
VOLUME_CAPACITY = "volumeCapacity"
PREDEFINED_ENVS = "predefinedEnvs"

_BOT_NAME = re.compile(r"bot-(?P<name>.+)-(?P<group>[0-9a-f]{10})")


class Attributes(dict[str, list[str]]):
    """Keycloak's attributes. A value that is absent or cannot be read is None."""

    def text(self, name: str) -> str | None:
        return next(iter(self.get(name) or ()), None) or None

    def flag(self, name: str) -> bool | None:
        return {"true": True, "false": False}.get((self.text(name) or "").lower())

    def amount(self, name: str, resource: str = "storage") -> int | None:
        try:
            return parse_quantity(resource, self.text(name), g_is_gib=True)
        except ValueError:
            return None

    def pairs(self, name: str) -> dict[str, str]:
        """Values of the form NAME=value."""
        parts = (entry.partition("=") for entry in self.get(name) or ())
        return {key: value for key, _, value in parts if key}


@dataclass(frozen=True, slots=True)
class User:
    id: str
    username: str
    enabled: bool = True
    email: str | None = None
    first_name: str | None = None
    last_name: str | None = None
    created_ms: int | None = None
    federated: bool = False
    totp: bool = False
    attributes: Attributes = field(default_factory=Attributes)
    # One of Keycloak's clients, or a group's bot. Stored, since counting people asks it of all.
    is_service_account: bool = field(init=False)

    def __post_init__(self) -> None:
        is_client = self.username.startswith("service-account-")
        object.__setattr__(self, "is_service_account", is_client or self.bot_name is not None)

    @property
    def bot_name(self) -> str | None:
        found = _BOT_NAME.fullmatch(self.username)
        return found["name"] if found else None

    def is_bot_of(self, group_id: str) -> bool:
        name = self.bot_name
        return name is not None and self.username == bot_username(name, group_id)


def bot_username(name: str, group_id: str) -> str:
    """The name says whose it is, since a realm may be set to drop a user's attributes."""
    return f"bot-{name}-{digest(group_id)}"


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
    class_quotas: Resources = field(default_factory=dict)
    default_deadline: int | None = None
    longest_deadline: int | None = None
    problem: str | None = None
    attributes: Attributes = field(default_factory=Attributes)


def folded_name(group_name: str) -> str:
    """As PrimeHub spells it in a claim's name. So names that fold alike count as one."""
    return group_name.lower().replace("_", "-")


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
        totp=user.get("totp", False),
        attributes=Attributes(user.get("attributes") or {}),
    )


def decode_group(group: Document) -> Group:
    """Never fails: an attribute that cannot be read becomes the group's `problem`."""
    attributes = Attributes(group.get("attributes") or {})
    text = attributes.text
    problems: list[str] = []

    def amount(attribute: str, resource: str) -> int | None:
        if (value := text(attribute)) is None:
            return None
        try:
            parsed = parse_quantity(resource, value, g_is_gib=True)
        except ValueError:
            parsed = None
        if parsed is None or (resource not in (CPU, MEMORY) and parsed > LARGEST_INT):
            example = "2.5G" if resource == MEMORY else "4"
            problems.append(f"attribute {attribute}: {value!r} is not an amount such as {example}")
            return None
        return parsed

    def quota(names: Mapping[str, str]) -> Resources:
        amounts = {
            resource: amount(attribute, NVIDIA_GPU if resource == GPU_POOL else resource)
            for resource, attribute in names.items()
        }
        return {resource: limit for resource, limit in amounts.items() if limit is not None}

    def class_quotas() -> Resources:
        given = attributes.pairs(CLASS_QUOTAS)
        if odd := [
            name
            for name, count in given.items()
            if not (may_be_class(name) and is_numeral(count, 9))
        ]:
            problems.append(f"attribute {CLASS_QUOTAS}: {odd[0]} needs a count, as in {odd[0]}=4")
        return {name: int(count) for name, count in given.items() if name not in odd}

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
        class_quotas=class_quotas(),
        default_deadline=amount(DEFAULT_DEADLINE, "seconds"),
        longest_deadline=amount(LONGEST_DEADLINE, "seconds") or None,
        problem="; ".join(problems) or None,
        attributes=attributes,
    )
