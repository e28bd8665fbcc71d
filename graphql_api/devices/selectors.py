"""Selects devices by their properties."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from graphql_api.base.quantities import MEMORY, parse_size
from graphql_api.definitions.reader import Reader
from graphql_api.devices.model import GPU, Card
from graphql_api.devices.model_names import names_model

MODEL = "model"
# No two devices of a node have the same. The surest comes first.
IDENTIFIERS = (
    *("uuid", "cardIndex", "renderIndex", "index", "minor"),
    *("pciBusID", "pcieBusID", "pciAddr", "pciAddress"),
)
# Each is one device's own, and classes are of like devices.
OWN_PROPERTIES = frozenset((*IDENTIFIERS, "parentUUID", "numa", "numaNode", "pcieRoot"))

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_DOTTED = re.compile(r"v?[0-9]{1,9}(\.[0-9]{1,9}){0,3}")
_DECIMAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_VERSION_KEY = re.compile("version|capability", re.IGNORECASE)


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def is_met_by(self, value: str | None) -> bool:
        if value is None:
            # A card of unknown model might be the very one that is ruled out.
            is_unknown = self.key in (MODEL, MEMORY)
            return self.operator == "DoesNotExist" or (self.operator == "NotIn" and not is_unknown)
        if self.operator in ("In", "NotIn"):
            is_listed = any(self._is_same(wanted, value) for wanted in self.values)
            return is_listed == (self.operator == "In")
        if self.operator in ("Gt", "Lt"):
            has, bound = magnitude(self.key, value), magnitude(self.key, self.values[0])
            if has is None or bound is None:
                return False
            return has > bound if self.operator == "Gt" else has < bound
        return self.operator == "Exists"

    def _is_same(self, wanted: str, value: str) -> bool:
        if self.key == MODEL:
            return names_model(wanted, value)
        size = magnitude(self.key, wanted)
        is_same_size = size is not None and size == magnitude(self.key, value)
        return is_same_size or wanted.casefold() == value.casefold()


@dataclass(frozen=True)
class Selector:
    """A card must meet all requirements of any one term."""

    terms: tuple[tuple[Requirement, ...], ...]

    def matches(self, card: Card) -> bool:
        properties = card.properties
        return any(
            all(each.is_met_by(properties.get(each.key)) for each in term)
            # "More than 10 GiB" means a GPU, and not any device that has memory.
            and (card.kind == GPU or any(each.operator == "In" for each in term))
            for term in self.terms
        )


def magnitude(key: str, text: str) -> tuple[Decimal, ...] | None:
    """What orders values of that key: a version's parts, or one number."""
    if _VERSION_KEY.search(key):
        parts = text.removeprefix("v").split(".") if _DOTTED.fullmatch(text) else None
        return tuple(map(Decimal, [*parts, *"000"][:4])) if parts else None
    if _DECIMAL.fullmatch(text):
        return (Decimal(text),)
    try:
        return (Decimal(parse_size(text)),)
    except ValueError:
        return None


def read_selector(given: Reader) -> Selector:
    """One term, or a list of them."""
    terms = given.items() if isinstance(given.value, list) else [given]
    if not terms:
        raise given.error("is an empty list, which would match nothing")
    return Selector(tuple(tuple(_read_term(term)) for term in terms))


def read_value(given: Reader) -> str:
    value = given.value
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return given.required("give a value").text()


def _read_term(term: Reader) -> Iterator[Requirement]:
    # A misspelt condition would otherwise widen the class.
    term.check_keys(("matchLabels", "matchExpressions"))
    for key, value in term.at("matchLabels").entries().items():
        yield _requirement(value, key, "In", [value])
    for each in term.at("matchExpressions").items():
        each.check_keys(("key", "operator", "values"))
        key_field = each.at("key").required("name a property, such as model or memory")
        operator = each.at("operator").required(f"use one of {', '.join(_OPERATORS)}")
        values = each.at("values").items()
        wanted = {"Exists": 0, "DoesNotExist": 0, "Gt": 1, "Lt": 1}.get(operator.choice(_OPERATORS))
        is_right = bool(values) if wanted is None else len(values) == wanted
        if not is_right:
            count = {0: "no value", 1: "exactly one value", None: "at least one value"}[wanted]
            raise each.at("values").error(f"must have {count} with the operator {operator.text()}")
        yield _requirement(key_field, key_field.text(), operator.text(), values)


def _requirement(where: Reader, key: str, operator: str, values: list[Reader]) -> Requirement:
    if key in OWN_PROPERTIES:
        raise where.error(f"{key} is one device's own; label it with an ExtendedResource instead")
    for value in values:
        if key == MEMORY:
            value.required("give a size").device_memory()
        elif operator in ("Gt", "Lt") and magnitude(key, read_value(value)) is None:
            raise value.error("must be a number, a quantity or a version, to be compared")
        elif key == MODEL and not names_model(read_value(value), read_value(value)):
            raise value.error("names no model; write one such as K80 or NVIDIA A100")
    return Requirement(key, operator, tuple(map(read_value, values)))
