"""Gives a role to each definition that was made with kubectl, and reports what else is amiss."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from graphql_api.backends.keycloak import LONGEST_VALUE
from graphql_api.changes.model import MOORAGE, Change, Plan
from graphql_api.changes.runner import Changes
from graphql_api.definitions.store import Store
from graphql_api.identity.directory import Directory
from graphql_api.identity.role_steps import CreateRole


class RoleKeeper:
    def __init__(
        self, stores: Sequence[Store[Any]], directory: Directory, changes: Changes
    ) -> None:
        self._stores = stores
        self._directory = directory
        self._changes = changes

    async def reconcile(self) -> None:
        for store in self._stores:
            for name in self.without_role(store):
                if len(store.roles(name).read) <= LONGEST_VALUE and self._is_fresh(store):
                    await self.create_role(store, name)

    async def create_role(self, store: Store[Any], name: str) -> None:
        change = Change(MOORAGE, "role creation", (store.subject(name),))
        await self._changes.run_unless_locked(change, partial(self._plan, store, name))

    def findings(self) -> Iterator[str]:
        for store in self._stores:
            noun = store.kind.noun
            for definition in store.all():
                if definition.problem:
                    yield f'The {noun} "{definition.name}" is malformed: {definition.problem}'
            if not self._is_fresh(store):
                continue
            for name in self.without_role(store):
                yield f'The {noun} "{name}" has no role, so it cannot be granted.'
            for role in self.orphan_roles(store):
                yield f'The role "{role}" has no {noun}. Restore that, or delete the role.'

    def orphan_roles(self, store: Store[Any]) -> list[str]:
        names = ((role, store.name_granted_by(role)) for role in sorted(self._directory.roles))
        return [role for role, name in names if name and not store.get(name)]

    def without_role(self, store: Store[Any]) -> list[str]:
        def names_by_role() -> dict[str, str]:
            names = (each.name for each in store.mirror.values() if store.kind.role_prefix)
            return {store.roles(name).read: name for name in names}

        wanted = store.mirror.memo.get("names by role", names_by_role)
        return [name for role, name in wanted.items() if role not in self._directory.roles]

    def _is_fresh(self, store: Store[Any]) -> bool:
        return self._directory.freshness.fresh and store.mirror.freshness.fresh

    async def _plan(self, store: Store[Any], name: str) -> Plan | None:
        if store.roles(name).read in self._directory.roles or await store.read_now(name) is None:
            return None
        return Plan(commit=CreateRole(store.roles(name).read))
