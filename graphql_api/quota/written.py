"""A quota tree as its manifest has it, checked node by node."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from graphql_api.base.names import DNS_LABEL, LABEL_KEY, NameRule
from graphql_api.base.quantities import Resources, format_quantity
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import QUANTITIES, TEXTS, Leaf, Shape, texts

# In a node's `max`: how many workloads may hold quota at once.
MAX_JOBS = "kube-queue/max-jobs"

POLICY = "kube-queue/queue-policy"
LEND_LIMIT = "alibabacloud.com/lendlimit"
PREEMPTIBLE = "quota.scheduling.alibabacloud.com/preemptible"
INTERACTIVE_BORROWS = "moorage.dev/interactive-borrows"

_NODE_NAME = NameRule(
    r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?",
    63,
    "letters, digits, '-', '_' and '.', starting and ending with a letter or digit",
)
_DEEPEST = 100
_OVERRIDE_SHAPE: dict[str, Shape] = {
    **texts("from", "until", "reason"),
    "min": QUANTITIES,
    "max": QUANTITIES,
}
NODE_SHAPE: dict[str, Shape] = {
    "name": Leaf.TEXT,
    "min": QUANTITIES,
    "max": QUANTITIES,
    "namespaces": [Leaf.TEXT],
    "attributes": TEXTS,
    "overrides": [_OVERRIDE_SHAPE],
}
NODE_SHAPE["children"] = [NODE_SHAPE]


class Policy(StrEnum):
    FAIR = "Fair"
    PRIORITY = "Priority"
    BLOCK = "Block"


_POLICIES = {
    **{each.lower(): each for each in Policy},
    # ACK's older names.
    "round": Policy.PRIORITY,
    "fifo": Policy.BLOCK,
}
# ACK has it and Moorage does not, so a tree that names it opens with a warning.
_IDLE_POLICY = "Intelligent"


@dataclass(frozen=True)
class Override:
    """It only raises: a limit that is already higher stays."""

    start: datetime | None
    end: datetime
    min: Resources
    max: Resources
    reason: str

    def is_in_force(self, now: datetime) -> bool:
        return (self.start is None or self.start <= now) and now < self.end

    def overlaps(self, other: "Override") -> bool:
        return all(a.start is None or a.start < b.end for a, b in ((self, other), (other, self)))


@dataclass(frozen=True)
class Rules:
    """What a node's attributes say. Its children inherit them."""

    policy: Policy = Policy.FAIR
    is_preemptible: bool = True
    interactive_borrows: bool = False


@dataclass(frozen=True)
class Written:
    source: Reader
    name: str
    min: Resources
    max: Resources
    namespaces: tuple[str, ...]
    rules: Rules
    lend_limit: Resources
    overrides: tuple[Override, ...]
    # Those that have no effect.
    idle_attributes: tuple[str, ...]
    children: Sequence["Written"]

    def limits(self, applies: Callable[[Override], bool]) -> tuple[Resources, Resources]:
        """Its min and its max, raised by those of its overrides that apply."""
        least, most = dict(self.min), dict(self.max)
        for each in filter(applies, self.overrides):
            least |= {name: max(amount, least.get(name, 0)) for name, amount in each.min.items()}
            most |= {name: max(m, most[name]) for name, m in each.max.items() if name in most}
        return least, most


def read_node(source: Reader, inherited: Rules | None = None, depth: int = 0) -> Written:
    name = source.at("name").required("every node needs one").name(_NODE_NAME)
    # From here on, errors call the node by its name.
    source = replace(source, where=f'node "{name}"')
    if depth > _DEEPEST:
        raise source.error(f"is more than {_DEEPEST} levels below the root; flatten the tree")
    source.check_keys(NODE_SHAPE, "a node has")
    least, most = _resources(source.at("min")), _resources(source.at("max"))
    _check_order(source.at("min"), least, most)
    rules, idle = _rules(source.at("attributes"), inherited or Rules())
    children = [read_node(child, rules, depth + 1) for child in source.at("children").items()]
    listed = source.at("namespaces")
    names = tuple(each.required("name a namespace").name(DNS_LABEL) for each in listed.items())
    if names and children:
        raise listed.error("only a leaf can list namespaces; move them to a child")
    return Written(
        source=source,
        name=name,
        min=least,
        max=most,
        namespaces=names,
        rules=rules,
        lend_limit=_lend_limit(source.at("attributes", LEND_LIMIT)),
        overrides=tuple(_override(each, most) for each in source.at("overrides").items()),
        idle_attributes=idle,
        children=children,
    )


def _resources(source: Reader) -> Resources:
    amounts = {name: entry.quantity(name) for name, entry in source.entries(LABEL_KEY).items()}
    return {name: amount for name, amount in amounts.items() if amount is not None}


def _check_order(where: Reader, least: Resources, most: Resources) -> None:
    for resource, amount in least.items():
        if amount > most.get(resource, amount):
            limit = format_quantity(resource, most[resource])
            raise where.at(resource).error(f"is above the node's max of {limit}")


def _rules(attributes: Reader, rules: Rules) -> tuple[Rules, tuple[str, ...]]:
    idle = []
    for name, value in attributes.entries().items():
        if name == POLICY and value.text().lower() in _POLICIES:
            rules = replace(rules, policy=_POLICIES[value.text().lower()])
        elif name == POLICY and value.text() != _IDLE_POLICY:
            raise value.error(f"must be one of {', '.join(Policy)}")
        elif name == PREEMPTIBLE:
            rules = replace(rules, is_preemptible=value.flag())
        elif name == INTERACTIVE_BORROWS:
            rules = replace(rules, interactive_borrows=value.flag())
        elif name != LEND_LIMIT:
            idle.append(name)
    return rules, tuple(idle)


def _lend_limit(given: Reader) -> Resources:
    """ACK's attributes are texts, so this one holds JSON."""
    if not isinstance(given.value, str) or not given.is_set:
        return _resources(given)
    try:
        amounts = json.loads(given.text())
    except (ValueError, RecursionError):
        raise given.error('must be JSON, such as {"nvidia.com/gpu": 2}') from None
    return _resources(replace(given, value=amounts))


def _override(source: Reader, usual_max: Resources) -> Override:
    source.check_keys(_OVERRIDE_SHAPE, "an override has")
    start = source.at("from").moment() if source.at("from").is_set else None
    end = source.at("until").required("say when it ends").moment()
    if start and end <= start:
        raise source.at("until").error("must be after `from`")
    least, most = _resources(source.at("min")), _resources(source.at("max"))
    if not (least or most):
        raise source.error("raises nothing; give a min, a max or both")
    _check_order(source.at("min"), least, {r: max(m, most.get(r, 0)) for r, m in usual_max.items()})
    return Override(start, end, least, most, source.at("reason").text())
