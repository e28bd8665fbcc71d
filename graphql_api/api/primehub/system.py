"""The site's own settings in the schema."""

from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, given, optional, root
from graphql_api.api.primehub.absent import NotebookNotifyEventInput, PhJobNotifyEventInput, neutral
from graphql_api.api.primehub.secrets import MASK
from graphql_api.api.primehub.units import whole_gibibytes
from graphql_api.identity import system as model

_UNLIMITED = -1
_SMTP = {
    "host": "The mail server.",
    "port": "Its port. The default is 25.",
    "from": "The sender's address.",
    "fromDisplayName": "The sender's name.",
    "replyTo": "The address for replies.",
    "replyToDisplayName": "The name for replies.",
    "envelopeFrom": "The address for bounces.",
    "enableSSL": "Whether to connect by TLS.",
    "enableStartTLS": "Whether to switch to TLS once connected.",
    "enableAuth": "Whether to sign in.",
    "username": "The user to sign in as.",
    "password": f"That user's password. It reads as {MASK}, and sending that keeps it.",
}


@strawberry.type(description="A picture, by its address.")
class CannerImage:
    url: str | None = about("Where it is.")
    name: str | None = about("Its file's name.")
    size: int | None = about("In bytes.")
    content_type: str | None = about("Such as image/png.")


@strawberry.type(description="Whose site this is.")
class Org:
    name: str | None = about("Also shown on Keycloak's sign-in page.")
    logo: CannerImage | None = about("Also shown there.")


@strawberry.type(description="The site's time zone. Pods get it as TZ.")
class Timezone:
    name: str = about("Such as Europe/Paris. The default is UTC.")
    offset: float = about("Hours ahead of UTC, now.")

    @classmethod
    def of(cls, info: Info) -> Self:
        zone = model.site_timezone(info.context.services.directory)
        ahead = datetime.now(zone).utcoffset()
        return cls(name=zone.key, offset=ahead.total_seconds() / 3600 if ahead else 0)


@strawberry.type(description="How Keycloak sends mail.")
class Smtp:
    host: str | None = about(_SMTP["host"])
    port: int | None = about(_SMTP["port"])
    sender: str | None = about(_SMTP["from"], name="from")
    from_display_name: str | None = about(_SMTP["fromDisplayName"])
    reply_to: str | None = about(_SMTP["replyTo"])
    reply_to_display_name: str | None = about(_SMTP["replyToDisplayName"])
    envelope_from: str | None = about(_SMTP["envelopeFrom"])
    ssl: bool | None = about(_SMTP["enableSSL"], name="enableSSL")
    starttls: bool | None = about(_SMTP["enableStartTLS"], name="enableStartTLS")
    enable_auth: bool | None = about(_SMTP["enableAuth"])
    username: str | None = about(_SMTP["username"])
    password: str | None = about(_SMTP["password"])


@strawberry.type(description="How much there is of what a licence would count.")
class Usage:
    max_user: int | None = about("Users.")
    max_group: int | None = about("Groups.")
    max_node: int | None = neutral("licence to count nodes for", 0)
    max_model_deploy: int | None = neutral("model deployments", 0)


@strawberry.type(description="Moorage needs no licence key, so this one has no limit and no end.")
class License:
    licensed_to: str | None = neutral("licence key", "")
    license_status: str | None = neutral("licence key", "unexpired")
    started_at: str | None = neutral("licence key", "1970-01-01T00:00:00Z")
    expired_at: str | None = neutral("licence key", "9999-12-31T00:00:00Z")
    max_user: int | None = neutral("licence key", _UNLIMITED)
    max_group: int | None = neutral("licence key", _UNLIMITED)
    max_node: int | None = neutral("licence key", _UNLIMITED)
    max_model_deploy: int | None = neutral("licence key", _UNLIMITED)

    @computed
    def usage(self, info: Info) -> Usage | None:
        """How many users and groups there are."""
        directory = info.context.services.directory
        people = sum(not user.is_service_account for user in directory.users.values())
        return Usage(max_user=people, max_group=len([*directory.teams()]))


@strawberry.type(description="The site's own settings.")
class System:
    license: License | None = about("A licence with no limit.", default_factory=License)

    @computed
    def org(self, info: Info) -> Org | None:
        """Whose site this is."""
        stored, prefix = model.site_attributes(info.context.services.directory), model.LOGO_PREFIX
        logo = CannerImage(
            url=stored.text(f"{prefix}url"),
            name=stored.text(f"{prefix}name"),
            size=stored.amount(f"{prefix}size"),
            content_type=stored.text(f"{prefix}contentType"),
        )
        return Org(name=stored.text(model.ORG_NAME), logo=logo if logo.url else None)

    @computed
    def default_user_volume_capacity(self, info: Info) -> int | None:
        """The size of a new home in GiB, for a user who has no `volumeCapacity`."""
        return whole_gibibytes(model.default_home_size(info.context.services.directory))

    @computed
    def timezone(self, info: Info) -> Timezone | None:
        """The site's time zone."""
        return Timezone.of(info)

    @computed
    def smtp(self, info: Info) -> Smtp | None:
        """The realm's mail settings."""
        stored = info.context.services.directory.smtp
        return Smtp(
            host=stored.get("host"),
            port=int(port) if (port := stored.get("port") or "").isdecimal() else 25,
            sender=stored.get("from"),
            from_display_name=stored.get("fromDisplayName"),
            reply_to=stored.get("replyTo"),
            reply_to_display_name=stored.get("replyToDisplayName"),
            envelope_from=stored.get("envelopeFrom"),
            ssl=stored.get("ssl") == "true",
            starttls=stored.get("starttls") == "true",
            enable_auth=stored.get("auth") == "true",
            username=stored.get("user"),
            password=MASK if stored.get("password") else None,
        )


@strawberry.input(description="A picture, by its address. It replaces the one there is.")
class CannerImageInput:
    url: str | None = optional("Where it is. Keycloak keeps at most 255 characters.")
    name: str | None = optional("Its file's name.")
    size: int | None = optional("In bytes.")
    content_type: str | None = optional("Such as image/png.")


@strawberry.input(description="Whose site this is.")
class OrgUpdateInput:
    name: str | None = optional("Also shown on Keycloak's sign-in page.")
    logo: CannerImageInput | None = optional("Also shown there.")


@strawberry.input(description="A time zone.")
class TimezoneInput:
    name: str | None = optional("Such as Europe/Paris.")
    offset: float | None = optional("Ignored: it follows from the name.")


@strawberry.input(description="A field that is left out stays as it is.")
class SmtpInput:
    host: str | None = optional(f"{_SMTP['host']} Without one, all mail settings are cleared.")
    port: int | None = optional(_SMTP["port"])
    sender: str | None = optional(_SMTP["from"], name="from")
    from_display_name: str | None = optional(_SMTP["fromDisplayName"])
    reply_to: str | None = optional(_SMTP["replyTo"])
    reply_to_display_name: str | None = optional(_SMTP["replyToDisplayName"])
    envelope_from: str | None = optional(_SMTP["envelopeFrom"])
    ssl: bool | None = optional(_SMTP["enableSSL"], name="enableSSL")
    starttls: bool | None = optional(_SMTP["enableStartTLS"], name="enableStartTLS")
    enable_auth: bool | None = optional(_SMTP["enableAuth"])
    username: str | None = optional(_SMTP["username"])
    password: str | None = optional(_SMTP["password"])


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class SystemUpdateInput:
    org: OrgUpdateInput | None = optional("Whose site this is.")
    smtp: SmtpInput | None = optional("The realm's mail settings.")
    timezone: TimezoneInput | None = optional("The site's time zone.")
    default_user_volume_capacity: int | None = optional("The size of a new home, in GiB.")


@strawberry.type
class Query:
    @root(Access.ADMIN_READ, hub=True)
    def system(self) -> System | None:
        """The site's own settings."""
        return System()

    @root(Access.READ, hub=True)
    def timezone(self, info: Info) -> Timezone:
        """The site's time zone."""
        return Timezone.of(info)

    @root(Access.READ)
    def license(self) -> License | None:
        """A licence with no limit."""
        return License()


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def update_system(self, info: Info, data: SystemUpdateInput) -> System | None:
        """They are kept where PrimeHub keeps them: on the group `everyone`, and in the realm."""
        await info.context.services.system.update(info.context.caller, given(data))
        return System()

    @root(Access.HUB)
    def notify_notebook_event(self, data: NotebookNotifyEventInput) -> int | None:
        """Always 0: Moorage collects no usage statistics."""
        return 0

    @root(Access.HUB)
    def notify_ph_job_event(self, data: PhJobNotifyEventInput) -> int | None:
        """Always 0: Moorage collects no usage statistics."""
        return 0
