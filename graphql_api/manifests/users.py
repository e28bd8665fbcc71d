"""Users as manifests. They never have a password, or the user's own variables."""

from collections.abc import Mapping
from typing import Any

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Forbidden
from graphql_api.base.quantities import GIB, format_gibibytes
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf, Shape, texts
from graphql_api.identity.directory import Directory
from graphql_api.identity.links import Links
from graphql_api.identity.model import VOLUME_CAPACITY, User
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import Batch, Outcome, Target

USER = "User"

_TEXTS = ("firstName", "lastName", "email")
_FLAGS = ("enabled", "isAdmin")
_SHAPE: Mapping[str, Shape] = texts(*_TEXTS) | dict.fromkeys((*_FLAGS, VOLUME_CAPACITY), Leaf.ANY)


def user_spec(directory: Directory, user: User) -> Document:
    size = user.attributes.amount(VOLUME_CAPACITY) or 0
    spec = {
        "firstName": user.first_name,
        "lastName": user.last_name,
        "email": user.email,
        "enabled": user.enabled,
        "isAdmin": directory.is_admin(user.id),
        VOLUME_CAPACITY: f"{format_gibibytes(size)}Gi" if size >= GIB else None,
    }
    return {name: value for name, value in spec.items() if value not in (None, "")}


def _fields(spec: Reader) -> dict[str, Any]:
    """As `Users` takes them. A switch that is null is left alone, since it cannot be absent."""
    fields: dict[str, Any] = {}
    for name, entry in spec.entries().items():
        if name in _TEXTS:
            fields[name] = (entry.text().lower() if name == "email" else entry.text()) or None
        elif name == VOLUME_CAPACITY:
            size = entry.size()
            fields[name] = None if size is None else float(format_gibibytes(size))
        elif entry.is_set:
            fields[name] = entry.flag()
    return fields


class UserTarget(Target):
    def __init__(self, site: Site, given: Reader) -> None:
        super().__init__(given, given.at("metadata", "name").text().strip().lower(), texts("name"))
        if User("", self.name).is_service_account:
            raise given.at("metadata", "name").error("is a service account's, and not a person's")
        self._site = site
        self._fields = _fields(self.spec(_SHAPE))

    async def rehearse(self, batch: Batch) -> Outcome:
        await self._site.directory.freshness.require()
        user, changed = self._draft()
        for name in _FLAGS:
            if user and user.id == batch.caller.user.id and changed.get(name) is False:
                raise BadInput(f"spec.{name}", "would lock you out; ask another administrator")
        try:
            if changed or user is None:
                await self._site.users.rehearse(batch.caller, self.name, changed, batch.emails)
        except BadInput as error:
            field = "metadata.name" if error.field == "username" else f"spec.{error.field}"
            raise BadInput(field, error.problem) from None
        except Forbidden as error:
            error.add_note(f"It is about {self.title}, on line {self.given.value.line}.")
            raise
        batch.of_kind(USER)[self.name] = self._fields
        if email := changed.get("email"):
            batch.emails.add(email)
        return Outcome.of(exists=user is not None, differs=bool(changed))

    async def write(self, batch: Batch) -> Outcome:
        user, changed = self._draft()
        if user is None:
            await self._site.users.create(batch.caller, self.name, changed, Links())
        elif changed:
            await self._site.users.update(batch.caller, user.id, changed, Links())
        return Outcome.of(exists=user is not None, differs=bool(changed))

    def _draft(self) -> tuple[User | None, dict[str, Any]]:
        directory = self._site.directory
        user = directory.find_user(self.name)
        stored = _fields(Reader(user_spec(directory, user))) if user else {}
        return user, {k: value for k, value in self._fields.items() if value != stored.get(k)}
