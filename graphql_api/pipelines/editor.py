"""Saves and deletes sync sets. Whoever saves one vouches for it, and so becomes its owner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document, patch_between, with_value
from graphql_api.base.errors import Conflict, Forbidden, LimitExceeded, NotFound, Rejected
from graphql_api.base.names import DNS_LABEL, DNS_NAME, new_id
from graphql_api.changes.model import Change, Commit, Plan, Step
from graphql_api.changes.object_steps import CreateObject, DeleteObject, PatchObject
from graphql_api.changes.runner import Changes
from graphql_api.definitions.editor import blank_manifest, decode_fields, name_taken
from graphql_api.definitions.kind import Fields
from graphql_api.identity.caller import Caller, Scope
from graphql_api.identity.model import Group
from graphql_api.identity.subjects import group_subject
from graphql_api.pipelines.checks import Checks
from graphql_api.pipelines.generation_store import ForgetGenerations
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.sync_sets import Entry, SyncSets
from graphql_api.pipelines.vouchers import Disown, Vouch, Voucher
from graphql_api.pods.launcher import launch_group

MOST_OF_A_GROUP = 200

# From the spec as it is stored, once it is locked, to the fields to set.
Edit = Callable[[Document], Fields]


@dataclass(frozen=True)
class SyncSetEditor:
    sync_sets: SyncSets
    checks: Checks
    changes: Changes

    async def create(self, caller: Caller, name: str, fields: Fields) -> Entry:
        store, group = self.sync_sets.store, launch_group(caller, fields["group"])
        blank = blank_manifest(store, DNS_LABEL.check("name", name))
        manifest = SYNC_SETS.with_fields(blank, {**fields, "group": group.name})
        value = decode_fields(SYNC_SETS, manifest)
        await caller.directory.freshness.require()

        async def plan() -> Plan:
            if await store.read_now(name):
                raise name_taken(store, name)
            launch_group(caller, group.id)  # It may have been deleted while this waited.
            await self._require_room(group)
            await self.check(caller, group, name, value)
            vouch = await self.vouch(caller, group, name, value)
            return Plan(commit=self.commit(None, manifest), finish=(vouch,))

        try:
            await self.changes.run(self._change(caller, "create", name, group), plan)
        except Rejected as refusal:
            raise (name_taken(store, name) if refusal.status == 409 else refusal) from None
        return await self._stored(name)

    async def update(self, caller: Caller, name: str, edit: Edit, digest: str | None) -> Entry:
        """Without `digest`, nobody vouches unawares for what was slipped in with `kubectl`."""
        await caller.directory.freshness.require()
        seen = await self.sync_sets.for_member(caller, name)

        async def plan() -> Plan:
            await self.sync_sets.store.read_now(name)
            old = await self.sync_sets.for_member(caller, name)
            before, stored = _as_read(old, digest), old.definition.manifest
            group = launch_group(caller, old.group.id if old.group else "")
            manifest = SYNC_SETS.with_fields(stored, {**edit(stored["spec"]), "group": group.name})
            value = decode_fields(SYNC_SETS, manifest)
            if old.doubt or not _only_stops(before, value):
                await self.check(caller, group, name, value)
            vouch = await self.vouch(caller, group, name, value)
            return Plan(commit=self.commit(stored, manifest), finish=(vouch,))

        await self.changes.run(self._change(caller, "update", name, seen.group), plan)
        return await self._stored(name)

    async def delete(self, caller: Caller, name: str) -> None:
        """Also what remains of one whose object was deleted with `kubectl`."""
        if not DNS_NAME.allows(name):
            raise NotFound(SYNC_SETS.noun, name)
        await caller.directory.freshness.require()

        async def plan() -> Plan:
            entry = await self.sync_sets.read_now(name)
            voucher = await self.sync_sets.vouchers.get(name)
            _require_right_to_delete(caller, name, entry, voucher)
            manifest = entry.definition.manifest if entry else self._absent(name)
            commit = DeleteObject.of(SYNC_SETS.resource, manifest)
            return Plan(commit=commit, finish=_forgetting(voucher))

        await self.changes.run(self._change(caller, "delete", name), plan)

    async def removal_with(self, group: Group) -> Sequence[Step]:
        vouchers = (await self.sync_sets.vouchers.all()).values()
        objects = (each.definition.manifest for each in await self.sync_sets.of_groups(group))
        return [
            *(DeleteObject.of(SYNC_SETS.resource, manifest) for manifest in objects),
            *(step for each in vouchers if each.group_id == group.id for step in _forgetting(each)),
        ]

    async def _require_room(self, group: Group) -> None:
        if len(await self.sync_sets.of_groups(group)) >= MOST_OF_A_GROUP:
            raise LimitExceeded.of("sync sets", MOST_OF_A_GROUP, "a group", "delete some first")

    async def check(self, caller: Caller, group: Group, name: str, value: SyncSet) -> None:
        owner = self.sync_sets.caller_for(caller.user.id, group.id)
        await self.checks.check(owner, group, name, value)

    async def vouch(self, caller: Caller, group: Group, name: str, value: SyncSet) -> Vouch:
        """It keeps the uid, and with that the generations, even of an object that was lost."""
        earlier = await self.sync_sets.vouchers.get(name)
        if earlier and earlier.group_id != group.id:
            raise name_taken(self.sync_sets.store, name)
        voucher = Voucher(
            name=name,
            uid=earlier.uid if earlier else new_id(),
            group_id=group.id,
            owner_id=caller.user.id,
            token_id=caller.credential.token_id,
            digest=value.digest,
            saved_at=utc_now(),
        )
        return Vouch(voucher)

    def commit(self, old: Document | None, new: Document) -> Commit:
        """The spec stays out of the journal, since it has the group's commands and variables."""
        written = new if old is None else patch_between(old, new)
        public = with_value(written, ("spec",), None)
        spec = {"spec": written["spec"]} if "spec" in written else {}
        if old is None:
            return CreateObject(SYNC_SETS.resource, public, spec)
        place = old["metadata"]
        return PatchObject(SYNC_SETS.resource, place["namespace"], place["name"], public, spec)

    def _absent(self, name: str) -> Document:
        """No object has this uid, so deleting it cannot hit one that has come meanwhile."""
        return with_value(blank_manifest(self.sync_sets.store, name), ("metadata", "uid"), new_id())

    def _change(self, caller: Caller, action: str, name: str, group: Group | None = None) -> Change:
        """A save locks the group too, or its deletion could leave the new voucher behind."""
        groups = [group_subject(group.id)] if group else []
        return Change(caller.actor, action, (self.sync_sets.store.subject(name), *groups))

    async def _stored(self, name: str) -> Entry:
        if entry := await self.sync_sets.get(name) or await self.sync_sets.read_now(name):
            return entry
        raise NotFound(SYNC_SETS.noun, name)


def _as_read(old: Entry, digest: str | None) -> SyncSet:
    if old.value is None or (old.doubt and digest is None):
        raise Conflict(f'The sync set "{old.name}" cannot be updated as it is. {old.doubt}')
    if digest not in (None, old.value.digest):
        raise Conflict(f'digest: the sync set "{old.name}" has changed; read it again')
    return old.value


def _only_stops(old: SyncSet, new: SyncSet) -> bool:
    """That must work even after a grant or a quota has been taken away."""
    was_on, is_on = (each.schedule and not each.schedule.is_paused for each in (old, new))
    rest = replace(new, group=old.group, schedule=old.schedule, recurrence=old.recurrence)
    return bool(was_on) and not is_on and rest == old


def _require_right_to_delete(
    caller: Caller, name: str, entry: Entry | None, voucher: Voucher | None
) -> None:
    if not (entry or voucher):
        raise NotFound(SYNC_SETS.noun, name)
    if caller.is_admin and caller.has_scope(Scope.ADMIN):
        return
    if not (entry and entry.is_visible_to(caller)):
        raise NotFound(SYNC_SETS.noun, name)
    if not entry.has_member(caller):
        raise Forbidden("Only its group's members, or the scope ADMIN, may delete a sync set.")


def _forgetting(voucher: Voucher | None) -> tuple[Step, ...]:
    return (Disown(voucher.uid), ForgetGenerations(voucher.uid)) if voucher else ()
