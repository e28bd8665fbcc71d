"""Sync sets in `apply` and `export`. A text names no owner: only the one who applies can be it."""

from dataclasses import replace

from graphql_api.base.errors import BadInput, Conflict, Forbidden, NeverFits, NotFound
from graphql_api.changes.model import Plan
from graphql_api.definitions.reader import Reader
from graphql_api.identity.caller import Caller
from graphql_api.identity.subjects import group_subject
from graphql_api.manifests.definitions import DefinitionTarget
from graphql_api.manifests.export import exported_definition
from graphql_api.manifests.exported import Exported
from graphql_api.manifests.groups import GROUP
from graphql_api.manifests.objects import Draft
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import Batch, Outcome, Target
from graphql_api.pipelines.editor import SyncSetEditor
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.pipelines.sync_sets import Entry
from graphql_api.pipelines.vouchers import Vouch
from graphql_api.pods.launcher import launch_group

_REFUSALS = (BadInput, Conflict, Forbidden, NeverFits, NotFound)


class SyncSetManifests:
    def __init__(self, editor: SyncSetEditor) -> None:
        self._editor = editor

    def target(self, site: Site, given: Reader) -> Target:
        return _SyncSetTarget(self._editor, site, given)

    async def exported(self) -> list[Exported]:
        sync_sets = self._editor.sync_sets
        await sync_sets.store.mirror.freshness.require()
        return [self._export(entry) for entry in await sync_sets.all()]

    def _export(self, entry: Entry) -> Exported:
        if entry.value and not entry.group:
            why = ["all of it, since its group is gone"]
            return Exported(SYNC_SETS.resource.kind, entry.name, None, why)
        exported = exported_definition(self._editor.sync_sets.store, entry.definition)
        if exported.manifest and entry.group:
            exported.manifest["spec"]["group"] = entry.group.name
            exported.left_out.append("its owner")
        return exported


class _SyncSetTarget(DefinitionTarget):
    def __init__(self, editor: SyncSetEditor, site: Site, given: Reader) -> None:
        super().__init__(editor.sync_sets.store, site, given)
        self._editor = editor
        self._applier: Caller | None = None

    async def rehearse(self, batch: Batch) -> Outcome:
        await self._site.directory.freshness.require()
        self._applier = batch.caller
        return await super().rehearse(batch)

    async def _subjects(self) -> tuple[str, ...]:
        group = self._site.directory.find_group((await self._draft()).new["spec"]["group"])
        return (*await super()._subjects(), *([group_subject(group.id)] if group else []))

    async def _draft(self) -> Draft:
        """An owner who applies the same text with another token hands the set over to that."""
        draft, caller = await super()._draft(), self._applier
        old = await self._editor.sync_sets.get(self.name)
        by = old.voucher if old and not old.doubt else None
        if not (caller and by and by.owner_id == caller.user.id):
            return draft
        return replace(draft, is_due=by.token_id not in (None, caller.credential.token_id))

    async def _review(self, draft: Draft, batch: Batch) -> None:
        await super()._review(draft, batch)
        given, old = Reader(draft.new).at("spec", "group"), await self._old()
        group = self._site.directory.find_group(given.text())
        if group is None and given.text() not in batch.of_kind(GROUP):
            raise given.error(f'there is no group "{given.text()}"')
        if old and old.voucher and old.group and old.group != group:
            raise given.error("cannot change; create another sync set")
        if old and (draft.outcome is Outcome.UNCHANGED or _keeps_its_owner(old, draft)):
            self.warnings += [f"it does not run. {old.problem}"] if old.problem else []
        elif batch.changing <= {self.kind}:
            await self._rehearse_vouching(draft, batch.caller)

    async def _rehearse_vouching(self, draft: Draft, caller: Caller) -> None:
        if why := await self._why_not_by(caller, draft):
            self._warn(why)
            return
        try:
            await self._vouch(draft, caller)
        except BadInput as error:
            raise Reader(draft.new).at("spec", error.field).error(error.problem) from None
        except _REFUSALS as error:
            error.add_note(f"That is in {self.title}.")
            raise

    async def _plan(self, draft: Draft, batch: Batch) -> Plan:
        """What it needs may come with the same text, or, like a secret, only after a restore."""
        commit, old = self._editor.commit(draft.old, draft.new), await self._old()
        if _keeps_its_owner(old, draft):
            return Plan(commit=commit)
        if not (why := await self._why_not_by(batch.caller, draft)):
            try:
                return Plan(commit=commit, finish=(await self._vouch(draft, batch.caller),))
            except _REFUSALS as error:
                why = str(error).removesuffix(".")
        self._warn(why)
        return Plan(commit=commit)

    async def _why_not_by(self, caller: Caller, draft: Draft) -> str | None:
        spec, old = draft.new["spec"], await self._old()
        group = self._site.directory.find_group(spec["group"])
        if not (group and caller.is_member(group.id)):
            return f'you are not a member of the group "{spec["group"]}"'
        unseen = (spec.keys() & SYNC_SETS.spec.keys()) - self.given.at("spec").entries().keys()
        if old and old.doubt and unseen:
            return f"the text leaves spec.{min(unseen)} as somebody else has stored it"
        return None

    async def _vouch(self, draft: Draft, caller: Caller) -> Vouch:
        value = SYNC_SETS.decode(Reader(draft.new))
        group = launch_group(caller, value.group)
        await self._editor.check(caller, group, self.name, value)
        return await self._editor.vouch(caller, group, self.name, value)

    async def _old(self) -> Entry | None:
        return await self._editor.sync_sets.get(self.name)

    def _warn(self, why: str) -> None:
        if (warning := f"it will not run until a member saves it: {why}") not in self.warnings:
            self.warnings.append(warning)


def _keeps_its_owner(old: Entry | None, draft: Draft) -> bool:
    """Whether nothing changes that its owner vouches for, as with a new label."""
    if old is None or old.doubt or draft.is_due:
        return False
    return old.value == SYNC_SETS.read(draft.new).value
