"""The site's own settings, kept where PrimeHub keeps them: on `everyone`, and in the realm."""

import html
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from graphql_api.backends.keycloak import LONGEST_VALUE
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput, NotFound
from graphql_api.base.names import check_text
from graphql_api.base.quantities import GIB
from graphql_api.changes.model import Change, Commit, Plan, StepContext, Unjournalled
from graphql_api.changes.runner import Changes
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_fields import gibibytes
from graphql_api.identity.group_steps import SetGroupAttributes
from graphql_api.identity.lookups import AttributeValues
from graphql_api.identity.model import Attributes
from graphql_api.identity.subjects import group_subject

ORG_NAME = "org.name"
LOGO_PREFIX = "org.logo."
# By its name in the API, each of the realm's mail settings that Keycloak calls otherwise.
SMTP_KEYS = {
    "enableSSL": "ssl",
    "enableStartTLS": "starttls",
    "enableAuth": "auth",
    "username": "user",
}

_LOGO_PARTS = ("url", "name", "size", "contentType")
_TIMEZONE = "timezone"
_HOME_SIZE = "defaultUserVolumeCapacity"
_DEFAULT_HOME_SIZE = 20 * GIB
# Nobody can read a password back, so a change of the mail settings signs them.
_SIGNATURE = "moorageChange"


def site_attributes(directory: Directory) -> Attributes:
    return directory.everyone.attributes if directory.everyone else Attributes()


def site_timezone(directory: Directory) -> ZoneInfo:
    attributes = site_attributes(directory)
    name = attributes.text(_TIMEZONE) or attributes.text(f"{_TIMEZONE}.name")
    return _zone(name or "") or ZoneInfo("UTC")


def default_home_size(directory: Directory) -> int:
    return site_attributes(directory).amount(_HOME_SIZE) or _DEFAULT_HOME_SIZE


def is_mask(text: str) -> bool:
    """What a form sends back in place of a secret that it was never shown."""
    return set(text) == {"*"}


@dataclass(frozen=True)
class UpdateRealm(Commit):
    """None in `smtp` removes a key."""

    names: Document
    smtp: Document | None
    password: Unjournalled[str | None] = field(default=None, repr=False)

    async def apply(self, context: StepContext) -> None:
        realm = await context.keycloak.get()
        # Keycloak resets some settings that are left out, such as those of the device flow.
        body = {key: value for key, value in realm.items() if key != "smtpServer"} | self.names
        if self.smtp is not None:
            stored = realm.get("smtpServer") or {}
            password = {} if self.password is None else {"password": self.password}
            smtp = {**stored, **self.smtp, **password, _SIGNATURE: context.change_id}
            # Keycloak refuses mail settings that lack a sender, unless there are none at all.
            body["smtpServer"] = {k: v for k, v in smtp.items() if v} if smtp.get("host") else {}
        await context.keycloak.write("PUT", body=body)

    async def landed(self, context: StepContext) -> bool:
        realm = await context.keycloak.get()
        smtp = realm.get("smtpServer") or {}
        is_cleared = not smtp and not (self.smtp or {}).get("host")
        has_smtp = self.smtp is None or is_cleared or smtp.get(_SIGNATURE) == context.change_id
        return has_smtp and all(realm.get(key, "") == text for key, text in self.names.items())


class System:
    def __init__(self, directory: Directory, changes: Changes) -> None:
        self._directory = directory
        self._changes = changes

    async def update(self, caller: Caller, fields: Mapping[str, Any]) -> None:
        """`fields` nest as the API's input does."""
        wanted = _attributes(fields)
        smtp = dict(fields.get("smtp") or {})
        password = smtp.pop("password", None)
        password = None if not password or is_mask(password) else password
        smtp = {SMTP_KEYS.get(name, name): _text(f"smtp.{name}", v) for name, v in smtp.items()}
        await self._directory.freshness.require()
        everyone = self._directory.everyone
        if everyone is None:
            raise NotFound("group", "everyone")

        async def plan() -> Plan:
            stored = site_attributes(self._directory)
            previous = {name: stored.get(name, []) for name in wanted}
            after = self._directory.smtp | smtp
            if smtp and after.get("host") and not after.get("from"):
                raise BadInput("smtp.from", "is missing; Keycloak needs a sender's address")
            names = _realm_names(Attributes(stored | wanted)) if "org" in fields else {}
            return Plan(
                prepare=(SetGroupAttributes(everyone.id, wanted, previous),),
                commit=UpdateRealm(names, smtp if smtp or password else None, password),
            )

        change = Change(caller.actor, "update", ("System/settings", group_subject(everyone.id)))
        await self._changes.run(change, plan, shown_in=self._directory.freshness)


def _attributes(fields: Mapping[str, Any]) -> AttributeValues:
    org, values = fields.get("org") or {}, {}
    if "name" in org:
        values[ORG_NAME] = _text("org.name", org["name"])
    if "logo" in org:
        for key in (LOGO_PREFIX + part for part in _LOGO_PARTS):
            values[key] = _text(key, dig(org, "logo", key.removeprefix(LOGO_PREFIX)))
    if _TIMEZONE in fields:
        values[_TIMEZONE] = name = _text("timezone.name", dig(fields, _TIMEZONE, "name"))
        if name and not _zone(name):
            raise BadInput("timezone.name", f'"{name}" is not a time zone, such as Europe/Paris')
    if _HOME_SIZE in fields:
        gib = fields[_HOME_SIZE]
        if gib is not None and gib < 1:
            raise BadInput(_HOME_SIZE, "must be 1 or more")
        values[_HOME_SIZE] = gibibytes(_HOME_SIZE, gib)[0] if gib else ""
    return {name: [text] if text else [] for name, text in values.items()}


def _realm_names(attributes: Attributes) -> Document:
    name, logo = attributes.text(ORG_NAME) or "", attributes.text(f"{LOGO_PREFIX}url")
    image = f'<img src="{html.escape(logo)}" alt="{html.escape(name)}">' if logo else ""
    fits = image and len(image) <= LONGEST_VALUE
    return {"displayName": name, "displayNameHtml": image if fits else ""}


def _text(field: str, value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    return check_text(field, text, LONGEST_VALUE)


def _zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
