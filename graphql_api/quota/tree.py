"""The quota tree: what each team is guaranteed, and what it may never pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from graphql_api.base.names import DNS_LABEL, LABEL_KEY, NameRule
from graphql_api.base.quantities import Resources, format_quantity, total
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import QUANTITIES, TEXTS, Leaf, Shape

_NODE_NAME = NameRule(
    r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?",
    63,
    "letters, digits, '-', '_' and '.', starting and ending with a letter or digit",
)
_LONGEST_ID = 253
_DEEPEST = 100
NODE_SHAPE: dict[str, Shape] = {
    "name": Leaf.TEXT,
    "min": QUANTITIES,
    "max": QUANTITIES,
    "namespaces": [Leaf.TEXT],
    "attributes": TEXTS,
}
NODE_SHAPE["children"] = [NODE_SHAPE]


@dataclass(frozen=True)
class QuotaNode:
    """`min` and `max` are as written. `guarantee` and `ceiling` are what its ancestors leave."""

    id: str
    name: str
    parent_id: str | None
    is_leaf: bool
    namespaces: tuple[str, ...]
    min: Resources
    max: Resources
    guarantee: Resources
    ceiling: Resources


@dataclass(frozen=True)
class QuotaTree:
    """`nodes` go by id, each parent before its children."""

    nodes: Mapping[str, QuotaNode]
    leaves_by_namespace: Mapping[str, str]
    warnings: tuple[str, ...]

    def is_leaf(self, node_id: str | None) -> bool:
        return node_id is not None and node_id in self.nodes and self.nodes[node_id].is_leaf

    def path_from(self, node_id: str | None) -> Iterator[QuotaNode]:
        """That node, then its ancestors up to the root."""
        while node_id is not None:
            yield self.nodes[node_id]
            node_id = self.nodes[node_id].parent_id


@dataclass(frozen=True)
class _Written:
    """A node as the manifest has it."""

    source: Reader
    name: str
    min: Resources
    max: Resources
    children: Sequence["_Written"]


def decode_tree(manifest: Reader) -> QuotaTree:
    root = _read(manifest.at("spec", "root").required("a tree needs a root node"))
    builder = _Builder()
    builder.add(root, None, _root_guarantee(root))
    builder.warnings += (
        f"the root's min of {name} differs from its max, so the rest is guaranteed to nobody"
        for name, amount in root.min.items()
        if root.max.get(name, amount) != amount
    )
    return QuotaTree(builder.nodes, builder.leaves_by_namespace, tuple(builder.warnings))


def _read(source: Reader, depth: int = 0) -> _Written:
    name = source.at("name").required("every node needs one").name(_NODE_NAME)
    # From here on, errors call the node by its name.
    source = replace(source, where=f'node "{name}"')
    if depth > _DEEPEST:
        raise source.error(f"is more than {_DEEPEST} levels below the root; flatten the tree")
    for key in sorted(source.entries().keys() - NODE_SHAPE.keys()):
        raise source.at(key).error(f"is not known; a node has {', '.join(NODE_SHAPE)}")
    least, most = _resources(source.at("min")), _resources(source.at("max"))
    for resource, amount in least.items():
        if amount > most.get(resource, amount):
            limit = format_quantity(resource, most[resource])
            raise source.at("min", resource).error(f"is above the node's max of {limit}")
    children = [_read(child, depth + 1) for child in source.at("children").items()]
    return _Written(source, name, least, most, children)


def _resources(source: Reader) -> Resources:
    amounts = {name: entry.quantity(name) for name, entry in source.entries(LABEL_KEY).items()}
    return {name: amount for name, amount in amounts.items() if amount is not None}


def _root_guarantee(root: _Written) -> Resources:
    """A root that names no min for a resource must not shrink its children's to nothing."""
    promised = total(child.min for child in root.children)
    return {**{name: root.max.get(name, amount) for name, amount in promised.items()}, **root.min}


@dataclass
class _Builder:
    nodes: dict[str, QuotaNode] = field(default_factory=dict)
    leaves_by_namespace: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)

    def add(self, written: _Written, parent: QuotaNode | None, guarantee: Resources) -> None:
        node_id = self._new_id(written, parent)
        inherited = parent.ceiling if parent else {}
        ceiling = {**inherited, **{r: min(m, inherited.get(r, m)) for r, m in written.max.items()}}
        node = self.nodes[node_id] = QuotaNode(
            id=node_id,
            name=written.name,
            parent_id=parent.id if parent else None,
            is_leaf=not written.children,
            namespaces=self._claim_namespaces(written, node_id),
            min=written.min,
            max=written.max,
            guarantee=guarantee,
            ceiling=ceiling,
        )
        promised = total(child.min for child in written.children)
        self.warnings += _warnings(written, node, promised)
        for child in written.children:
            shares = {
                name: min(amount, amount * guarantee.get(name, 0) // (promised[name] or 1))
                for name, amount in child.min.items()
            }
            self.add(child, node, shares)

    def _new_id(self, written: _Written, parent: QuotaNode | None) -> str:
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

    def _claim_namespaces(self, written: _Written, node_id: str) -> tuple[str, ...]:
        listed = written.source.at("namespaces")
        names = tuple(each.required("name a namespace").name(DNS_LABEL) for each in listed.items())
        if names and written.children:
            raise listed.error("only a leaf can list namespaces; move them to a child")
        for name in names:
            if name in self.leaves_by_namespace:
                raise listed.error(f'"{name}" is already in {self.leaves_by_namespace[name]}')
            self.leaves_by_namespace[name] = node_id
        return names


def _warnings(written: _Written, node: QuotaNode, promised: Resources) -> Iterator[str]:
    covered = node.min if node.parent_id else node.guarantee
    for name, amount in promised.items():
        if amount > covered.get(name, 0):
            yield (
                f"the children of {node.id} are guaranteed {format_quantity(name, amount)} {name}, "
                f"but it has a min of {format_quantity(name, covered.get(name, 0))}, "
                "so their guarantees shrink in proportion"
            )
    for name, amount in node.max.items():
        if amount > node.ceiling[name]:
            yield (
                f"{node.id} has a max of {format_quantity(name, amount)} {name}, but an ancestor "
                f"allows only {format_quantity(name, node.ceiling[name])}"
            )
    for attribute in written.source.at("attributes").entries():
        yield f'the attribute "{attribute}" of {node.id} has no effect'
