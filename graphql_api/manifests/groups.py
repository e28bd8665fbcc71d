"""A Group of a text: one change for its fields, its members and its grants."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from graphql_api.base.errors import BadInput, Conflict
from graphql_api.changes.model import Change, Plan, Reversible, Step
from graphql_api.definitions.reader import Malformed, Reader
from graphql_api.definitions.shape import Leaf, texts
from graphql_api.identity import model
from graphql_api.identity.group_fields import CONFIDENTIAL, differences, with_volume_defaults
from graphql_api.identity.group_steps import CreateGroup, Join, Leave, SetGroupAttributes
from graphql_api.identity.groups import check_group_name
from graphql_api.identity.lookups import AttributeValues
from graphql_api.identity.model import Attributes, Group
from graphql_api.identity.role_steps import CreateRole, Grant, Revoke
from graphql_api.identity.subjects import group_name_subject, group_subject
from graphql_api.manifests.group_spec import (
    ADMINS,
    FIELD_SHAPES,
    MEMBERS,
    attributes_given,
    grant_shape,
    granting_stores,
    grants_given,
    grants_held,
)
from graphql_api.manifests.shapes import checked, suggestion
from graphql_api.manifests.site import Site, is_sound
from graphql_api.manifests.target import Batch, Outcome, Target
from graphql_api.manifests.users import USER
from graphql_api.quota.trees import QUOTA_TREES, check_leaf

GROUP = "Group"


@dataclass
class _Draft:
    group: Group | None
    stored: AttributeValues
    changed: AttributeValues = field(default_factory=dict)
    withdrawals: list[Reversible] = field(default_factory=list)
    admissions: list[Step] = field(default_factory=list)
    # The definitions whose grants change.
    subjects: set[str] = field(default_factory=set)

    @property
    def outcome(self) -> Outcome:
        differs = bool(self.changed or self.withdrawals or self.admissions)
        return Outcome.of(exists=self.group is not None, differs=differs)


class GroupTarget(Target):
    def __init__(self, site: Site, given: Reader) -> None:
        name = given.at("metadata", "name")
        super().__init__(given, check_group_name(name.where, name.text()), texts("name"))
        # Names that would share a claim count as one.
        self.slot = f'{GROUP} "{model.folded_name(self.name)}"'
        self._site = site
        self._stores = granting_stores(site)
        lists = dict.fromkeys(self._stores, Leaf.ANY)
        self._spec = self.spec({**FIELD_SHAPES, MEMBERS: [Leaf.TEXT], **lists})
        for key in self._stores.keys() & self._spec.value.keys():
            items, store = given.at("spec", key).items(), self._stores[key]
            self._spec.value[key] = [checked(grant_shape(store, i.value), i) for i in items]
        self._subjects: set[str] = set()

    async def rehearse(self, batch: Batch) -> Outcome:
        await self._site.directory.freshness.require()
        draft = self._draft(batch)
        await self._plan(draft, batch)
        self._subjects = draft.subjects
        batch.of_kind(GROUP)[self.name] = draft
        return draft.outcome

    async def write(self, batch: Batch) -> Outcome:
        outcome, group = Outcome.UNCHANGED, self._stored()

        async def plan() -> Plan | None:
            nonlocal outcome
            draft = self._draft(batch)  # Again, now that it is locked.
            outcome = draft.outcome
            return await self._plan(draft, batch)

        own = group_subject(group.id) if group else group_name_subject(self.name)
        change = Change(batch.caller.actor, "apply", (own, *sorted(self._subjects)), self.name)
        await self._site.changes.run(change, plan, shown_in=self._site.directory.freshness)
        return outcome

    def _stored(self) -> Group | None:
        groups = self._site.directory.groups.values()
        return next((group for group in groups if group.name == self.name), None)

    def _draft(self, batch: Batch) -> _Draft:
        group = self._stored()
        draft = _Draft(group, group.attributes if group else {})
        wanted = attributes_given(self._spec, draft.stored)
        gone = self._draft_members(draft, batch)
        wanted[model.ADMINS] = self._admins(draft, batch, gone)
        try:
            # What the text says wins over a default.
            wanted = with_volume_defaults(wanted, draft.stored) | wanted
        except BadInput as error:
            raise self._spec.at(error.field).error(error.problem) from None
        draft.changed = differences(wanted, draft.stored)
        for key in self._stores:
            if key in self._spec.value:
                self._draft_grants(draft, batch, key)
        return draft

    def _draft_members(self, draft: _Draft, batch: Batch) -> set[str]:
        """Returns those who leave. Service accounts are never among them."""
        if MEMBERS not in self._spec.value:
            return set()
        directory, group, listed = self._site.directory, draft.group, self._spec.at(MEMBERS)
        if group and group is directory.everyone:
            raise listed.error(f'must be left out: every user belongs to "{group.name}"')
        wanted = self._people(listed, batch)
        members = directory.members_of(group.id) if group else []
        present = {user.username: user.id for user in members if not user.is_service_account}
        gone = present.keys() - wanted
        if group:
            draft.withdrawals += (Leave(present[name], group.id) for name in sorted(gone))
        draft.admissions += (
            Join(username=name, group_id=group.id if group else None, group_name=self.name)
            for name in sorted(wanted - present.keys())
        )
        return gone

    def _admins(self, draft: _Draft, batch: Batch, gone: set[str]) -> list[str]:
        stored = draft.stored.get(model.ADMINS, [])
        if ADMINS not in self._spec.value:
            return [name for name in stored if name not in gone]
        # No text can name those who are not people, so no text removes them.
        others = (name for name in stored if not self._is_person(name))
        return sorted([*self._people(self._spec.at(ADMINS), batch), *others])

    def _people(self, listed: Reader, batch: Batch) -> set[str]:
        names = set()
        for item in listed.items():
            name = item.required("name a user").text().strip().lower()
            if not (self._is_person(name) or name in batch.of_kind(USER)):
                users = self._site.directory.users.values()
                known = [u.username for u in users if not u.is_service_account]
                raise _absent(item, "person", [*known, *batch.of_kind(USER)])
            names.add(name)
        return names

    def _is_person(self, name: str) -> bool:
        user = self._site.directory.find_user(name)
        return user is not None and not user.is_service_account

    def _draft_grants(self, draft: _Draft, batch: Batch, key: str) -> None:
        store, group = self._stores[key], draft.group
        promised = batch.of_kind(store.kind.resource.kind)
        wanted: dict[str, str] = {}
        for item, role in grants_given(store, self._spec.at(key)):
            if not (store.get(item.value) or item.value in promised):
                raise _absent(item, store.kind.noun, [*(d.name for d in store.all()), *promised])
            if wanted.setdefault(item.value, role) != role:
                raise item.error("is listed both for reading and for writing; keep one")
        roles = group.roles if group else frozenset()
        held = grants_held(store, roles)
        # One that the text mends or brings back is the text's affair after all.
        returning = (name for name in promised if not is_sound(store.get(name)))
        for name in sorted({*wanted, *held, *returning}):
            if name in held and wanted.get(name) == held[name]:
                continue
            for role in store.roles(name).all:
                if group and role in roles and role != wanted.get(name):
                    draft.withdrawals.append(Revoke(role, group.id))
                elif role not in roles and role == wanted.get(name):
                    if role not in self._site.directory.roles:
                        draft.admissions.append(CreateRole(role))
                    draft.admissions.append(Grant(role, group.id if group else "", self.name))
                else:
                    continue
                draft.subjects.add(store.subject(name))

    async def _plan(self, draft: _Draft, batch: Batch) -> Plan | None:
        if draft.outcome is Outcome.UNCHANGED:
            return None
        groups, changed = self._site.groups, draft.changed
        before, after = Attributes(draft.stored), Attributes(draft.stored | changed)
        if draft.group is None:
            # With a capacity before, a claim of its name is adopted, as a restore needs.
            before = Attributes({k: v for k, v in after.items() if k != model.SHARED_VOLUME})
        try:
            if draft.group is None:
                groups.require_free(self.name)
            self._check_queue(changed, batch)
            namespace = await groups.plan_namespace(changed)
            claim = await groups.belongings.provide(self.name, before, after)
        except BadInput as error:
            raise self._spec.at(error.field).error(error.problem) from None
        except Conflict as error:
            name, _, problem = str(error).partition(": ")
            where = self.metadata if name == "name" else self._spec
            raise where.at(name).error(problem) from None
        return Plan(
            prepare=(*draft.withdrawals, *claim),
            commit=SetGroupAttributes.keeping_secret(draft.group.id, changed, CONFIDENTIAL)
            if draft.group
            else CreateGroup.keeping_secret(self.name, changed, CONFIDENTIAL),
            finish=(*namespace, *draft.admissions),
        )

    def _check_queue(self, changed: AttributeValues, batch: Batch) -> None:
        promised = batch.of_kind(QUOTA_TREES.resource.kind).values()
        for queue in changed.get(model.QUEUE, ()):
            check_leaf(next(iter(promised), self._site.trees.current), "queue", queue)


def _absent(name: Reader, noun: str, known: Iterable[str]) -> Malformed:
    advice = suggestion(name.value, list(known))
    return name.error(f'there is no {noun} "{name.value}", here or in the text{advice}')
