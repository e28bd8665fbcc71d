"""Makes up a device for each one that a node's resources count, as its labels describe them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from graphql_api.base.names import is_numeral
from graphql_api.base.quantities import GIB, MIB, Resources, parse_size
from graphql_api.devices.model import Card, Device, DeviceType
from graphql_api.devices.model_names import is_mig_slice, model_class, vendor_of
from graphql_api.devices.sources.label_table import LabelRule

# A node that claims more gets no devices, rather than any number of them.
MOST_DEVICES = 1024

_MISCONFIGURED = "-MIG-INVALID"


def labelled_devices(
    node: str, labels: Mapping[str, str], allocatable: Resources, table: Sequence[LabelRule]
) -> Iterator[Device]:
    for resource, count in allocatable.items():
        rules = [rule for rule in table if rule.resource.fullmatch(resource)]
        if not (rules and count):
            continue
        device_type = _type(resource, count, [_Reading(rule, resource, labels) for rule in rules])
        if rules[0].slots:
            yield Device(f"{node}/{resource}/0", device_type, most_holders=count)
        else:
            is_broken = (device_type.card.model or "").endswith(_MISCONFIGURED)
            problem = "its node's MIG set-up is invalid" if is_broken else None
            yield from numbered(node, device_type, count, problem)


def numbered(node: str, type_: DeviceType, count: int, problem: str | None = None) -> list[Device]:
    indexes = range(count if count <= MOST_DEVICES else 0)
    return [Device(f"{node}/{type_.resource}/{i}", type_, problem=problem) for i in indexes]


class _Reading:
    """What one rule finds on one node."""

    def __init__(self, rule: LabelRule, resource: str, labels: Mapping[str, str]) -> None:
        self.rule = rule
        self._resource = resource
        self._labels = labels
        matched = rule.resource.fullmatch(resource)
        self._groups = matched.groupdict("") if matched else {}

    def pair(self, label: str) -> tuple[str, str]:
        key = label.replace("{resource}", self._resource)
        return key, self._labels.get(key, "")

    def number(self, label: str) -> int:
        text = self.pair(label)[1]
        return int(text) if is_numeral(text, 9) else 0

    @property
    def model(self) -> str:
        model = self.pair(self.rule.model)[1] or self._groups.get("model", "")
        if self.rule.models:
            model = self.rule.models.get(model.partition(".")[0], "")
        # Some labels name the whole card even where the node offers slices of it.
        profile = self.pair(self.rule.profile)[1] or self._groups.get("profile")
        return f"{model}-MIG-{profile}" if model and profile and not is_mig_slice(model) else model

    @property
    def memory(self) -> int | None:
        text = self.pair(self.rule.memory)[1]
        if plain := re.fullmatch("([0-9]{1,9})(G?)", text):
            return int(plain[1]) * (GIB if plain[2] else MIB) or None
        try:
            return parse_size(text) or None
        except ValueError:
            return None


def _type(resource: str, allocatable: int, readings: list[_Reading]) -> DeviceType:
    vendor = vendor_of(resource)
    named = next((each for each in readings if model_class(each.model, vendor)), readings[0])
    sized = next((each for each in (named, *readings) if each.memory), named)
    replicas = max(1, *(each.number(each.rule.replicas) for each in readings))
    extras = {name: named.pair(label)[1] for name, label in named.rule.properties.items()}
    extras |= {"vendor": vendor, "resourceName": resource}
    said = (named.pair(named.rule.model), named.pair(named.rule.profile))
    class_name = model_class(named.model, vendor)
    card = Card(
        model=named.model if class_name else None,
        model_class=class_name,
        memory=sized.memory,
        kind=named.rule.kind,
        extras=tuple(sorted(pair for pair in extras.items() if pair[1])),
        labels=tuple(pair for pair in (*said, sized.pair(sized.rule.memory)) if pair[1]),
    )
    described = max(each.number(each.rule.count) for each in readings)
    if described and allocatable > described * replicas:
        # A mixed node: its labels describe only some of its cards.
        card = replace(
            card, model=None, model_class=None, memory=None, labels=(), is_uncertain=True
        )
    is_slot = named.rule.slots or replicas > 1 or resource.endswith(".shared")
    return DeviceType(resource, card, is_slot=is_slot)
