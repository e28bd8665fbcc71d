"""What is in use, added up by scope and kept current one pod at a time."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from graphql_api.base.quantities import Resources, is_gpu, total
from graphql_api.devices.classes import class_named
from graphql_api.devices.model import Card
from graphql_api.devices.placement import PODS
from graphql_api.quota.accounts import Level, Scope, as_people_count
from graphql_api.quota.tree import QuotaTree

Charges = Mapping[Scope, Resources]

_NOTHING: Resources = {}


@dataclass(frozen=True, kw_only=True)
class Holding:
    """What one pod holds, and on whose behalf."""

    requests: Resources
    limits: Resources
    user_id: str | None = None
    group_id: str | None = None
    leaf: str | None = None
    evictable: bool = True
    # What its instance type calls its GPUs, which may be of a make that Moorage does not know.
    gpu_resource: str | None = None
    node: str | None = None
    card: Card | None = None
    device_ids: tuple[str, ...] = ()

    def charges(self, tree: QuotaTree | None) -> Charges:
        charges: dict[Scope, Resources] = {}
        if self.group_id:
            charges[Scope(Level.GROUP, self.group_id)] = counted = as_people_count(
                self.limits, self.gpu_resource
            )
            if self.user_id:
                charges[Scope.of_user(self.user_id, self.group_id)] = counted
        if tree and self.leaf:
            path = list(tree.path_from(self.leaf))
            named = {name for node in path for name in (*node.guarantee, *node.max)}
            requests = {**self.requests, **self._by_class(named)}
            charges |= {Scope(Level.TREE, node.id): requests for node in path}
            if not self.evictable:
                charges[Scope(Level.GUARANTEE, self.leaf)] = requests
        if self.node:
            devices = dict.fromkeys(self.device_ids, 1)
            charges[Scope(Level.NODE, self.node)] = {**self.requests, PODS: 1, **devices}
        return charges

    def _by_class(self, names: Iterable[str]) -> Resources:
        """A card counts against every class that it matches, however it was asked for."""
        card = self.card
        count = sum(amount for name, amount in self.requests.items() if is_gpu(name))
        return {name: count for name in names if card and count and class_named(name).matches(card)}


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[Hashable, Charges] = {}
        self._used: dict[Scope, dict[str, int]] = {}

    def used(self, scope: Scope) -> Resources:
        return self._used.get(scope, _NOTHING)

    def used_on(self, node: str) -> Resources:
        return self.used(Scope(Level.NODE, node))

    def put(self, key: Hashable, charges: Charges) -> None:
        """Replace what is entered under `key`. Empty charges remove it."""
        self._book(self._entries.pop(key, {}), -1)
        self._book(charges, +1)
        if charges:
            self._entries[key] = charges

    def trial(self) -> "Trial":
        return Trial(self)

    def _book(self, charges: Charges, sign: int) -> None:
        for scope, amounts in charges.items():
            used = self._used.setdefault(scope, {})
            for name, amount in amounts.items():
                used[name] = used.get(name, 0) + sign * amount
                if not used[name]:
                    del used[name]
            if not used:
                del self._used[scope]


class Trial(Ledger):
    """Charges on top of a ledger, which stays as it is unless `keep` is called."""

    def __init__(self, base: Ledger) -> None:
        super().__init__()
        self.base = base

    def used(self, scope: Scope) -> Resources:
        below = self.base.used(scope)
        return total((below, self._used[scope])) if scope in self._used else below

    def added(self, scope: Scope) -> Resources:
        return super().used(scope)

    def keep(self) -> None:
        for key, charges in self._entries.items():
            self.base.put(key, charges)
