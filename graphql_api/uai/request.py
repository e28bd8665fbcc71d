"""A request for a UAI, and the checks that need nothing but the request and the caller."""

import re
import secrets
from dataclasses import dataclass

from graphql_api.base.errors import BadInput, Forbidden
from graphql_api.base.names import NameRule, check_text
from graphql_api.identity.caller import Caller, Scope
from graphql_api.uai.accounts import check_passwd

LEGACY_PORTS = (80, 443, 8888)

# With "-ssh" at its end, it is the name of a Service.
_NAME = NameRule(
    r"[a-z](?:[-a-z0-9]*[a-z0-9])?",
    59,
    "lower-case letters, digits and '-', starting with a letter and not ending with '-'",
)


@dataclass(frozen=True, kw_only=True)
class UaiRequest:
    uai_class: str | None = None
    # A username. For a broker it is any text.
    owner: str | None = None
    group: str | None = None
    name: str | None = None
    passwd: str | None = None
    public_key: str | None = None
    # A class overrides these two.
    image: str | None = None
    ports: tuple[int, ...] = ()

    def check(self, caller: Caller) -> None:
        privileged = {
            "uaiClass": self.uai_class,
            "owner": None if self.owner == caller.user.username else self.owner,
            "name": self.name,
            "passwd": self.passwd,
        }
        for field in (field for field, value in privileged.items() if value is not None):
            caller.require_admin(f"set {field}")
            if not caller.has_scope(Scope.ADMIN):
                raise Forbidden(f"{field} needs a token with the scope {Scope.ADMIN}.")
        for field, text in (*privileged.items(), ("group", self.group), ("image", self.image)):
            check_text(field, text or "", 1000)
        if self.name is not None:
            _NAME.check("name", self.name)
        if self.passwd is not None:
            check_passwd("passwd", self.passwd)
        if odd := set(self.ports) - set(LEGACY_PORTS):
            allowed = ", ".join(map(str, LEGACY_PORTS))
            raise BadInput("ports", f"{min(odd)} is not allowed; choose from {allowed}")


def new_name(owner: str | None) -> str:
    readable = re.sub("[^a-z0-9]+", "-", (owner or "").lower())[:46].strip("-")
    return f"uai-{readable or 'no-owner'}-{secrets.token_hex(4)}"


def name_label(name: str) -> str:
    return f"uai-name:{name}"


def login_label(owner_id: str, uai_class: str, group_id: str) -> str:
    """Marks the UAI that a broker finds for this user, class and paying group."""
    return f"uai-login:{owner_id}:{uai_class}:{group_id}"
