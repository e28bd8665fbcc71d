"""What is in use, added up by scope and kept current one pod at a time."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from graphql_api.base.quantities import Resources, total
from graphql_api.quota.accounts import Level, Scope
from graphql_api.workloads.steps import Steps

Charges = Mapping[Scope, Resources]

_NOTHING: Resources = {}


@dataclass
class Trial:
    is_kept: bool = False
    # What each key held before the trial first changed it.
    before: dict[Hashable, Charges] = field(default_factory=dict)

    def keep(self) -> None:
        self.is_kept = True


class Ledger:
    def __init__(self) -> None:
        # How often an entry has been removed or altered, trials aside.
        self.releases = 0
        self._entries: dict[Hashable, Charges] = {}
        self._used: dict[Scope, dict[str, int]] = {}
        self._trials: list[Trial] = []
        self._changed_nodes: set[str] = set()
        self._changed_scopes: set[Scope] = set()
        self._keys: dict[Scope, dict[Hashable, None]] = {}
        self._reader: object = None

    def used(self, scope: Scope) -> Resources:
        """It changes with the ledger, so copy what must last."""
        return self._used.get(scope, _NOTHING)

    def used_on(self, node: str) -> Resources:
        return self.used(Scope(Level.NODE, node))

    def entry(self, key: Hashable) -> Charges:
        return self._entries.get(key, {})

    def entries(self) -> dict[Hashable, Charges]:
        return dict(self._entries)

    def become(self, entries: Mapping[Hashable, Charges]) -> Steps[None]:
        """Hold another's `entries` and no more. It is quick for those that it has from there."""
        own = self._entries
        for key in [key for key, charges in entries.items() if own.get(key) is not charges]:
            self.put(key, entries[key])
            yield
        for key in own.keys() - entries.keys() if len(own) > len(entries) else ():
            self.put(key, {})
            yield

    def keys_in(self, scope: Scope) -> Collection[Hashable]:
        return self._keys.get(scope, ())

    def scopes(self, level: Level) -> list[Scope]:
        return [scope for scope in self._keys if scope.level is level]

    def put(self, key: Hashable, charges: Charges) -> None:
        """Replace what is entered under `key`. Empty charges remove it."""
        if self._trials:
            self._trials[-1].before.setdefault(key, self.entry(key))
        elif charges != (old := self.entry(key)):
            self._changed_scopes.update(old, charges)
            self.releases += bool(old)
        self._replace(key, charges)

    @contextlib.contextmanager
    def trial(self) -> Iterator[Trial]:
        """What is put inside it is taken back at its end, unless kept. Never await in it."""
        self._trials.append(trial := Trial())
        try:
            yield trial
        finally:
            self._trials.pop()
            for key, charges in trial.before.items():
                if not trial.is_kept:
                    self._replace(key, charges)
                elif self._trials:
                    self._trials[-1].before.setdefault(key, charges)

    def take_changed_nodes(self, reader: object) -> set[str] | None:
        changed, self._changed_nodes = self._changed_nodes, set()
        is_same_reader, self._reader = reader is self._reader, reader
        return changed if is_same_reader else None

    def take_changed_scopes(self) -> set[Scope]:
        """Since the last call, trials aside."""
        changed, self._changed_scopes = self._changed_scopes, set()
        return changed

    def _replace(self, key: Hashable, charges: Charges) -> None:
        if charges != (old := self._entries.pop(key, {})):
            self._book(key, old, -1)
            self._book(key, charges, +1)
        if charges:
            self._entries[key] = charges

    def _book(self, key: Hashable, charges: Charges, sign: int) -> None:
        node_level = Level.NODE
        for scope, amounts in charges.items():
            if (keys := self._keys.get(scope)) is None:
                keys, self._used[scope] = self._keys.setdefault(scope, {}), {}
            used = self._used[scope]
            if sign > 0:
                keys[key] = None
            else:
                del keys[key]
            for name, amount in amounts.items():
                if after := used.get(name, 0) + sign * amount:
                    used[name] = after
                else:
                    used.pop(name, None)
            if not keys:
                del self._keys[scope], self._used[scope]
            if scope.level is node_level:
                self._changed_nodes.add(scope.id)


def added_up(entries: Iterable[Charges]) -> Charges:
    parts = defaultdict(list)
    for charges in entries:
        for scope, amounts in charges.items():
            parts[scope].append(amounts)
    return {scope: total(amounts) for scope, amounts in parts.items()}
