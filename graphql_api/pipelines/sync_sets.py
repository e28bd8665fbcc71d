"""The sync sets as they are stored: who may see each, and whether it may run."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import dig
from graphql_api.base.errors import Conflict, Forbidden, NotFound
from graphql_api.catalog.catalog import Catalog
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Store
from graphql_api.identity.caller import Caller, Credential, Scope
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from graphql_api.identity.system import site_timezone
from graphql_api.pipelines import slices
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.recurrence import cron_problem
from graphql_api.pipelines.vouchers import Voucher, Vouchers

SAVE_AGAIN = "A member of its group can save it again, and so become its owner."

_LOOKS, _LOOK_SECONDS = 60, 0.05


@dataclass(frozen=True)
class Vouched:
    """A sync set that may run. Its value names the group by id."""

    name: str
    uid: str
    value: SyncSet
    owner_id: str
    group_id: str
    saved_at: datetime


@dataclass(frozen=True)
class Entry:
    definition: Definition[SyncSet]
    voucher: Voucher | None
    # None if it is gone, or if the object and the voucher disagree on it.
    group: Group | None

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def value(self) -> SyncSet | None:
        return self.definition.value

    @property
    def doubt(self) -> str | None:
        """Why what is stored cannot be taken for what a member saved."""
        if self.value is None:
            return f"It is malformed: {self.definition.problem}."
        advice = "A member of its group can read it, and call updateSyncSet with its digest."
        if self.voucher is None:
            return f"No member has saved it through Moorage, so it has no owner. {advice}"
        if self.voucher.digest != self.value.digest:
            return f"It has been changed since its owner saved it. {advice}"
        return None

    @property
    def problem(self) -> str | None:
        """Why nobody vouches for it."""
        if not self.doubt and self.voucher and self.voucher.has_lapsed(utc_now()):
            return f"The token that saved it has expired or been deleted. {SAVE_AGAIN}"
        return self.doubt

    @property
    def vouched(self) -> Vouched | None:
        if self.problem or not (self.value and (by := self.voucher)):
            return None
        value = replace(self.value, group=by.group_id)
        return Vouched(self.name, by.uid, value, by.owner_id, by.group_id, by.saved_at)

    @property
    def created_at(self) -> datetime:
        return datetime.fromisoformat(self.definition.manifest["metadata"]["creationTimestamp"])

    @property
    def saved_at(self) -> datetime:
        return self.voucher.saved_at if self.voucher else self.created_at

    @property
    def is_recurring_job(self) -> bool:
        return self.value is not None and self.value.recurrence is not None

    def has_member(self, caller: Caller) -> bool:
        return self.group is not None and caller.is_member(self.group.id)

    def is_visible_to(self, caller: Caller) -> bool:
        """As with workloads, a token that may only launch sees just its owner's."""
        if not self.has_member(caller):
            return caller.sees_all
        is_own = self.voucher is not None and self.voucher.owner_id == caller.user.id
        return is_own or caller.has_scope(Scope.READ)


class SyncSets:
    def __init__(
        self,
        store: Store[SyncSet],
        vouchers: Vouchers,
        directory: Directory,
        catalog: Catalog,
        unsettled: Callable[[], Awaitable[Collection[str]]],
    ) -> None:
        """`unsettled` gives the subjects that are half-way through a change."""
        self.store = store
        self.vouchers = vouchers
        self._directory = directory
        self._catalog = catalog
        self._unsettled = unsettled

    async def get(self, name: str) -> Entry | None:
        await self.store.mirror.freshness.require_loaded()
        found = self.store.get(name)
        return self._entry(found, await self.vouchers.get(name)) if found else None

    async def read_now(self, name: str) -> Entry | None:
        await self.store.read_now(name)
        return await self.get(name)

    async def settled(self, name: str) -> Entry:
        """A save writes the object and then its voucher. In between, it looks like an edit."""
        entry = await self.get(name)
        for _ in range(_LOOKS):
            if entry is None or not entry.doubt:
                break
            if is_being_saved := self.store.subject(name) in await self._unsettled():
                await asyncio.sleep(_LOOK_SECONDS)
            before, entry = entry, await self.get(name)
            if entry == before and not is_being_saved:
                break
        if entry is None:
            raise NotFound(self.store.kind.noun, name)
        return entry

    async def all(self) -> list[Entry]:
        await self.store.mirror.freshness.require_loaded()
        stored = self.store.all()
        vouchers = await self.vouchers.all() if stored else {}
        return [self._entry(each, vouchers.get(each.name)) for each in stored]

    async def visible(self, caller: Caller, name: str) -> Entry | None:
        entry = await self.get(name)
        return entry if entry and entry.is_visible_to(caller) else None

    async def all_visible(self, caller: Caller) -> list[Entry]:
        entries = await (self.all() if caller.sees_all else self.of_groups(*caller.groups()))
        return [entry for entry in entries if entry.is_visible_to(caller)]

    async def of_groups(self, *groups: Group) -> list[Entry]:
        """By name. Either its object or its voucher can say whose one is."""
        await self.store.mirror.freshness.require_loaded()
        if not self.store.mirror.items:
            return []
        ids = {group.id for group in groups}
        names = {name for g in groups for key in (g.id, g.name) for name in self.that_name(key)}
        vouchers = await self.vouchers.of(ids, names)
        stored = filter(None, map(self.store.get, sorted(names | vouchers.keys())))
        entries = (self._entry(each, vouchers.get(each.name)) for each in stored)
        return [entry for entry in entries if entry.group and entry.group.id in ids]

    async def for_member(self, caller: Caller, name: str) -> Entry:
        """Administrators too must be members, since its work is charged to the group."""
        entry = await self.visible(caller, name)
        if entry is None:
            raise NotFound(self.store.kind.noun, name)
        if not entry.has_member(caller):
            raise Forbidden(f'You are not a member of the group of the sync set "{name}".')
        return entry

    async def vouched(self, name: str) -> Vouched:
        entry = await self.settled(name)
        if vouched := entry.vouched:
            return vouched
        raise Conflict(f'The sync set "{name}" cannot run. {entry.problem}')

    async def all_vouched(self) -> list[Vouched]:
        return [vouched for entry in await self.all() if (vouched := entry.vouched)]

    def caller_for(self, owner_id: str, group_id: str) -> Caller:
        """The owner with today's rights in this group alone, since all its members can start it."""
        user = self._directory.users.get(owner_id)
        if user is None or not user.enabled:
            raise Forbidden(f"Its owner is disabled or deleted. {SAVE_AGAIN}")
        if not self._directory.is_member(owner_id, group_id):
            raise Forbidden(f"Its owner, {user.username}, has left its group. {SAVE_AGAIN}")
        scopes = frozenset((Scope.READ, Scope.LAUNCH))
        return Caller(user, Credential(owner_id, scopes, frozenset([group_id])), self._directory)

    def owner_of(self, entry: Entry) -> User | None:
        return self._directory.users.get(entry.voucher.owner_id) if entry.voucher else None

    def hindrance(self, entry: Entry) -> str | None:
        """Why it would not run now, as far as memory tells. A launch checks more."""
        return self.why_not_now(vouched) if (vouched := entry.vouched) else entry.problem

    def why_not_now(self, vouched: Vouched) -> str | None:
        if (group := self._directory.groups.get(vouched.group_id)) is None:
            return "Its group has been deleted."
        try:
            self.caller_for(vouched.owner_id, vouched.group_id)
        except Forbidden as error:
            return str(error)
        recurrence = vouched.value.recurrence
        wrong_cron = cron_problem(recurrence) if recurrence else None
        return wrong_cron or next(self._lost_grants(group, vouched.value), None)

    async def require_loaded(self) -> None:
        """What `why_not_now` goes by."""
        await self._directory.freshness.require_loaded()
        for store in (self._catalog.instance_types, self._catalog.images):
            await store.mirror.freshness.require_loaded()

    def next_run(self, entry: Entry) -> datetime | None:
        schedule = entry.value.schedule if entry.value else None
        if schedule is None or schedule.is_paused or self.hindrance(entry):
            return None
        return slices.next_tick(schedule, site_timezone(self._directory), utc_now())

    def _lost_grants(self, group: Group, sync_set: SyncSet) -> Iterator[str]:
        for role in (role for stage in sync_set.stages for role in stage.roles):
            for store, name in (
                (self._catalog.instance_types, role.instance_type),
                (self._catalog.images, role.image),
            ):
                if not (store.get(name) and self._directory.holds(group, store.roles(name).read)):
                    yield f'Its group is not granted the {store.kind.noun} "{name}".'

    def that_name(self, group: str) -> list[str]:
        own = self.store.mirror.memo.indexed("by group", lambda each: [_named_group(each)], group)
        return [each.name for each in own]

    def _entry(self, definition: Definition[SyncSet], voucher: Voucher | None) -> Entry:
        group = self._directory.find_group(_named_group(definition))
        if voucher and definition.value and voucher.digest == definition.value.digest:
            # By id: the group may have been renamed, and another may have taken its name.
            group = self._directory.groups.get(voucher.group_id)
        elif voucher and group and group.id != voucher.group_id:
            group = None
        return Entry(definition, voucher, group)


def _named_group(definition: Definition[SyncSet]) -> str:
    """Even of one that is malformed."""
    named = dig(definition.manifest, "spec", "group")
    return named if isinstance(named, str) else ""
