"""The quota tree: what each team is guaranteed, and what it may never pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from graphql_api.base.quantities import Resources, format_quantity, total
from graphql_api.definitions.reader import Reader
from graphql_api.quota.written import MAX_JOBS, Override, Rules, Written, read_node

_LONGEST_ID = 253


@dataclass(frozen=True)
class QuotaNode:
    """`min` and `max` are as written, or overridden. The others are what ancestors leave."""

    id: str
    name: str
    parent_id: str | None
    is_leaf: bool
    namespaces: tuple[str, ...]
    min: Resources
    max: Resources
    guarantee: Resources
    ceiling: Resources
    rules: Rules
    # The part of its guarantee that it lends to nobody, even while idle.
    unlent: Resources
    written: Written = field(compare=False, repr=False)


@dataclass(frozen=True)
class QuotaTree:
    """`nodes` go by id, each parent before its children."""

    nodes: Mapping[str, QuotaNode]
    leaves_by_namespace: Mapping[str, str]
    warnings: tuple[str, ...]
    # The overrides that have not expired, by node, and the moments at which one begins or ends.
    schedule: tuple[tuple[str, Override], ...] = ()
    changes: tuple[datetime, ...] = ()

    @property
    def root(self) -> QuotaNode:
        return next(iter(self.nodes.values()))

    def is_leaf(self, node_id: str | None) -> bool:
        return node_id is not None and node_id in self.nodes and self.nodes[node_id].is_leaf

    def path_from(self, node_id: str | None) -> Iterator[QuotaNode]:
        """That node, then its ancestors up to the root."""
        while node_id is not None:
            yield self.nodes[node_id]
            node_id = self.nodes[node_id].parent_id

    def nearest(self, old_id: str, ancestors: Sequence[str] = ()) -> str:
        """The deepest node on the way to one that is gone. Its `ancestors` come nearest first.

        Without them, the id is taken apart, which misleads where a name has a hyphen.
        """
        if ancestors:
            return next((id_ for id_ in (old_id, *ancestors) if id_ in self.nodes), self.root.id)
        while old_id and old_id not in self.nodes:
            old_id = old_id.rpartition("-")[0]
        return old_id or self.root.id

    @cached_property
    def guaranteed(self) -> frozenset[str]:
        """The resources that some leaf can claim. The others are open to all."""
        leaves = (node for node in self.nodes.values() if node.is_leaf)
        names = {name for leaf in leaves for name, amount in leaf.guarantee.items() if amount}
        return frozenset(names - {MAX_JOBS})

    @cached_property
    def named(self) -> frozenset[str]:
        return frozenset(name for node in self.nodes.values() for name in (*node.min, *node.max))

    @cached_property
    def lending_less(self) -> Mapping[str | None, list[QuotaNode]]:
        """By parent: the children that have a lend limit, or a node below them that has."""
        keepers = (node.id for node in self.nodes.values() if node.unlent)
        by_parent: dict[str | None, list[QuotaNode]] = {}
        for node in {each.id: each for id_ in keepers for each in self.path_from(id_)}.values():
            by_parent.setdefault(node.parent_id, []).append(node)
        return by_parent

    @cached_property
    def later(self) -> list["QuotaTree"]:
        """What it will be after each of its changes."""
        return [self.at(moment) for moment in self.changes]

    def at(self, now: datetime) -> "QuotaTree":
        """With the overrides that are in force then."""
        overrides = ((n.id, each) for n in self.nodes.values() for each in n.written.overrides)
        schedule = tuple((node_id, each) for node_id, each in overrides if each.end > now)
        if not (schedule or self.schedule):
            return self
        moments = {moment for _, each in schedule for moment in (each.start, each.end) if moment}
        changes = tuple(sorted(moment for moment in moments if moment > now))
        built = _build(self.root.written, lambda each: each.is_in_force(now))
        to_come = (entry for entry in schedule if not entry[1].is_in_force(now))
        warnings = (*built.warnings, *(w for entry in to_come for w in self._capped(*entry)))
        return replace(built, schedule=schedule, changes=changes, warnings=warnings)

    def next_change(self, now: datetime) -> datetime | None:
        return next(iter(self.at(now).changes), None)

    def next_change_over(self, leaf: str | None) -> datetime | None:
        """When an override of that leaf, or of a node above it, next begins or ends."""
        path = {node.id for node in self.path_from(leaf)}
        own = (each for node_id, each in self.schedule if node_id in path)
        moments = {moment for each in own for moment in (each.start, each.end)}
        return next((moment for moment in self.changes if moment in moments), None)

    def _capped(self, node_id: str, override: Override) -> Iterator[str]:
        """So that it does not come to light only in the week that it was meant for."""
        for ancestor in self.path_from(self.nodes[node_id].parent_id):
            _least, most = ancestor.written.limits(override.overlaps)
            for name, amount in override.max.items():
                if amount > most.get(name, amount):
                    yield (
                        f"an override will raise the max of {node_id} to "
                        f"{format_quantity(name, amount)} {name}, but {ancestor.id} then allows "
                        f"only {format_quantity(name, most[name])}"
                    )
        if not override.min:
            return
        then = _build(self.root.written, override.overlaps).nodes[node_id].guarantee
        for name, amount in override.min.items():
            if amount > then.get(name, 0):
                yield (
                    f"an override will raise the min of {node_id} to "
                    f"{format_quantity(name, amount)} {name}, but its ancestors then leave it "
                    f"only {format_quantity(name, then.get(name, 0))}"
                )


def decode_tree(manifest: Reader) -> QuotaTree:
    """With no override in force."""
    root = read_node(manifest.at("spec", "root").required("a tree needs a root node"))
    return _build(root, lambda _override: False)


def _build(root: Written, applies: Callable[[Override], bool]) -> QuotaTree:
    builder = _Builder(applies)
    least, most = root.limits(applies)
    # A root that names no min for a resource must not shrink its children's to nothing.
    promised = total(child.limits(applies)[0] for child in root.children)
    builder.add(root, None, {**{r: most.get(r, amount) for r, amount in promised.items()}, **least})
    builder.warnings += (
        f"the root's min of {name} differs from its max, so the rest is guaranteed to nobody"
        for name, amount in least.items()
        if most.get(name, amount) != amount
    )
    return QuotaTree(builder.nodes, builder.leaves_by_namespace, tuple(builder.warnings))


@dataclass
class _Builder:
    applies: Callable[[Override], bool]
    nodes: dict[str, QuotaNode] = field(default_factory=dict)
    leaves_by_namespace: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)

    def add(self, written: Written, parent: QuotaNode | None, guarantee: Resources) -> None:
        node_id, (least, most) = self._new_id(written, parent), written.limits(self.applies)
        inherited = parent.ceiling if parent else {}
        kept = {r: guarantee.get(r, 0) - amount for r, amount in written.lend_limit.items()}
        node = self.nodes[node_id] = QuotaNode(
            id=node_id,
            name=written.name,
            parent_id=parent.id if parent else None,
            is_leaf=not written.children,
            namespaces=self._claim_namespaces(written, node_id),
            min=least,
            max=most,
            guarantee=guarantee,
            ceiling={**inherited, **{r: min(m, inherited.get(r, m)) for r, m in most.items()}},
            rules=written.rules,
            unlent={name: amount for name, amount in kept.items() if amount > 0},
            written=written,
        )
        asked = [child.limits(self.applies)[0] for child in written.children]
        self.warnings += _warnings(node, inherited, total(asked))
        usual = [child.min for child in written.children]
        for child, share in zip(written.children, _shares(guarantee, asked, usual), strict=True):
            self.add(child, node, share)

    def _new_id(self, written: Written, parent: QuotaNode | None) -> str:
        name = written.source.at("name")
        node_id = f"{parent.id}-{written.name.lower()}" if parent else written.name.lower()
        if written.name in self._names:
            raise name.error("is used twice; names are unique in the whole tree")
        if node_id in self.nodes:
            raise name.error(f'gives the path "{node_id}", which another node has; rename one')
        if len(node_id) > _LONGEST_ID:
            raise name.error(f"gives a path of more than {_LONGEST_ID} characters; shorten it")
        self._names.add(written.name)
        return node_id

    def _claim_namespaces(self, written: Written, node_id: str) -> tuple[str, ...]:
        for name in written.namespaces:
            if name in self.leaves_by_namespace:
                problem = f'"{name}" is already in {self.leaves_by_namespace[name]}'
                raise written.source.at("namespaces").error(problem)
            self.leaves_by_namespace[name] = node_id
        return written.namespaces


def _shares(whole: Resources, asked: list[Resources], usual: list[Resources]) -> list[Resources]:
    """Each child's min, shrunk in proportion if need be. One that is overridden is served first."""
    shares: list[dict[str, int]] = [{} for _ in asked]
    left = dict(whole)
    for is_raised in (True, False):
        claims = [
            {r: amount for r, amount in wants.items() if (amount > base.get(r, 0)) == is_raised}
            for wants, base in zip(asked, usual, strict=True)
        ]
        promised = total(claims)
        for share, claim in zip(shares, claims, strict=True):
            share |= {r: min(a, a * left.get(r, 0) // (promised[r] or 1)) for r, a in claim.items()}
        left = {name: max(0, amount - promised.get(name, 0)) for name, amount in left.items()}
    return list(shares)


def _warnings(node: QuotaNode, above: Resources, promised: Resources) -> Iterator[str]:
    covered = node.min if node.parent_id else node.guarantee
    for name, amount in promised.items():
        if amount > covered.get(name, 0):
            yield (
                f"the children of {node.id} are guaranteed {format_quantity(name, amount)} {name}, "
                f"but it has a min of {format_quantity(name, covered.get(name, 0))}, "
                "so their guarantees shrink"
            )
    for name, amount in node.max.items():
        if amount > node.ceiling[name]:
            yield (
                f"{node.id} has a max of {format_quantity(name, amount)} {name}, but an ancestor "
                f"allows only {format_quantity(name, node.ceiling[name])}"
            )
    for name in sorted(node.unlent.keys() - above.keys()):
        yield f"the lend limit of {node.id} has no effect on {name}: no ancestor has a max of it"
    for attribute in node.written.idle_attributes:
        yield f'the attribute "{attribute}" of {node.id} has no effect'
