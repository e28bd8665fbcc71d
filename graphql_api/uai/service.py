"""Creating, finding and deleting UAIs, on behalf of a caller."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from graphql_api.backends.freshness import require_all
from graphql_api.backends.mirror import Mirror
from graphql_api.base.errors import BadInput, Conflict, Forbidden, NotFound
from graphql_api.base.names import check_text
from graphql_api.catalog.catalog import Catalog
from graphql_api.identity.caller import Caller, Credential, Scope
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import User
from graphql_api.identity.ssh.logins import Logins, Presence
from graphql_api.uai.blueprint import Blueprint, Blueprints
from graphql_api.uai.model import DELETED, End, Uai, uai_id
from graphql_api.uai.objects import SeenService, service_name
from graphql_api.uai.register import Register
from graphql_api.uai.request import UaiRequest, login_label, name_label
from graphql_api.uai.resolver import Payer, Resolver, UaiOrder
from graphql_api.uai.standing import Standing, standing_of
from graphql_api.workloads.driver import Drivers, Sighting
from graphql_api.workloads.model import Workload
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.service import Workloads
from graphql_api.workloads.submission import LabelTaken, Submission


@dataclass(frozen=True, kw_only=True)
class Uais:
    catalog: Catalog
    directory: Directory
    blueprints: Blueprints
    resolver: Resolver
    submission: Submission
    workloads: Workloads
    outlook: Outlook
    register: Register
    drivers: Drivers
    services: Mirror[SeenService]
    logins: Logins

    async def create(self, caller: Caller, request: UaiRequest) -> Uai:
        request.check(caller)
        blueprint = await self._blueprint(request)
        payer = None
        if not blueprint.uai_class.is_broker:
            owner = self._owner(caller, request.owner)
            payer = Payer(owner, blueprint.payer(owner, request.group))
        elif request.group is not None:
            raise BadInput("group", "a broker is charged to nobody; leave it out")
        snapshot = await self.resolver.snapshot(caller, blueprint, request, payer, for_broker=False)
        order = UaiOrder(self.resolver, blueprint, snapshot, payer)
        try:
            return await self._submit(caller, order, name_label(snapshot.name))
        except LabelTaken:
            raise Conflict(f'name: there is a UAI "{snapshot.name}" already', over="name") from None

    async def find_or_create(self, user: User, uai_class: str, group: str | None) -> Uai:
        """The user's one brokered UAI of that class and group, whichever server is asked."""
        owner, request = self._as(user), UaiRequest(uai_class=uai_class)
        blueprint = await self._blueprint(request)
        if blueprint.uai_class.is_broker:
            raise BadInput("uaiClass", f'"{uai_class}" is a broker class; name a class for users')
        payer = Payer(owner, blueprint.payer(owner, group))
        label = login_label(user.id, uai_class, payer.group.id)
        for uai in await self.register.current():
            if label in uai.workload.spec.labels and not uai.end:
                return uai
        snapshot = await self.resolver.snapshot(owner, blueprint, request, payer, for_broker=True)
        try:
            return await self._submit(
                owner, UaiOrder(self.resolver, blueprint, snapshot, payer), label
            )
        except LabelTaken as taken:
            return await self.by_id(uai_id(taken.holder)) or Uai((taken.holder,))

    async def all(
        self, caller: Caller, *, owner: str | None = None, uai_class: str | None = None
    ) -> list[Uai]:
        """The unfinished ones, oldest first."""
        return [
            uai
            for uai in await self.register.current()
            if _is_visible(caller, uai)
            and (owner is None or owner == self._owner_name(uai))
            and uai_class in (None, uai.snapshot.uai_class)
        ]

    async def get(self, caller: Caller, id_or_name: str) -> Uai | None:
        """One that has ended is found only by its id."""
        found = await self.by_id(id_or_name)
        if found and _is_visible(caller, found):
            return found
        return next((uai for uai in (await self.all(caller))[::-1] if uai.name == id_or_name), None)

    async def by_id(self, id_: str) -> Uai | None:
        return await self.register.get(id_)

    async def by_ids(self, ids: Collection[str]) -> list[Uai]:
        return await self.register.get_all(ids)

    async def delete(
        self, caller: Caller, uais: Sequence[Uai], reason: str | None = None
    ) -> list[Uai]:
        """Harmless for one that has ended. Its users are shown the reason."""
        if not check_text("reason", reason or "", 500).isprintable():
            raise BadInput("reason", "has a line break or a control character; remove it")
        for uai in uais:
            _check_may_delete(caller, uai)
        end = End(
            DELETED, f"{caller.user.username} deleted it" + (f": {reason}" if reason else ".")
        )
        lasting = [each for uai in uais for each in uai.replicas if not each.is_ending]
        await self.workloads.cancel_allowed(caller, lasting, end.as_cancellation)
        return [await self.by_id(uai.id) or uai for uai in uais]

    async def explained(self, uai: Uai) -> Uai:
        """With the reasons why it waits as they are now, for `standing` to tell."""
        return Uai(tuple([await self.outlook.explained(each) for each in uai.replicas]))

    def standing(self, uai: Uai) -> Standing:
        service = self.services.get(uai.namespace, service_name(uai))
        return standing_of(uai, self._pod_of, service, self.resolver.options.node_address)

    async def presence(self, ids: Collection[str]) -> dict[str, Presence]:
        return await self.logins.presence(ids)

    async def _blueprint(self, request: UaiRequest) -> Blueprint:
        await require_all([self.directory.freshness, *(m.freshness for m in self.catalog.mirrors)])
        return self.blueprints.choose(request)

    async def _submit(self, caller: Caller, order: UaiOrder, sole_label: str) -> Uai:
        [uai] = Uai.of(await self.submission.submit(caller, order, None, [sole_label]))
        return uai

    def _owner(self, caller: Caller, username: str | None) -> Caller:
        if username in (None, caller.user.username):
            return caller
        if user := self.directory.find_user(str(username)):
            return self._as(user)
        raise NotFound("user", str(username))

    def _as(self, user: User) -> Caller:
        return Caller(user, Credential(user.id), self.directory)

    def _owner_name(self, uai: Uai) -> str | None:
        user = self.directory.users.get(uai.owner.id)
        return user.username if user else uai.snapshot.owner_name

    def _pod_of(self, workload: Workload) -> Sighting | None:
        return next(iter(self.drivers.of(workload).observe(workload).values()), None)


def _check_may_delete(caller: Caller, uai: Uai) -> None:
    if not (_is_own(caller, uai) or (caller.is_admin and caller.has_scope(Scope.ADMIN))):
        raise Forbidden("Only its owner or an administrator may delete a UAI.")


def _is_visible(caller: Caller, uai: Uai) -> bool:
    return caller.sees_all or _is_own(caller, uai)


def _is_own(caller: Caller, uai: Uai) -> bool:
    """Also after its owner has left the paying group, so that they can clear it away."""
    return uai.owner.id == caller.user.id and caller.reaches(uai.group.id)
