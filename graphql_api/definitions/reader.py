"""Typed access to a manifest that anybody may have written. An error names the path."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from graphql_api.base.clock import check_moment
from graphql_api.base.documents import dig
from graphql_api.base.errors import BadInput
from graphql_api.base.names import NameRule, check_text, shortened
from graphql_api.base.quantities import LARGEST_INT, MIB, parse_quantity, parse_size

T = TypeVar("T")

_LONGEST_TEXT = 10_000


class Malformed(BadInput):
    """`path` leads to the value from the top of its manifest, whatever `field` calls it."""

    def __init__(self, field: str, problem: str, path: tuple[str | int, ...]) -> None:
        super().__init__(field, problem)
        self.path = path


@dataclass(frozen=True)
class Reader:
    """An absent value, a null and an empty text all read as nothing."""

    value: Any
    where: str = ""
    path: tuple[str | int, ...] = ()

    def at(self, *path: str) -> "Reader":
        reader = self
        for key in path:
            inner = dig(reader._mapping(), key)
            where = f"{reader.where}.{key}" if reader.where else key
            reader = Reader(inner, where, (*reader.path, key))
        return reader

    @property
    def is_set(self) -> bool:
        return self.value is not None and self.value != ""

    def required(self, advice: str) -> "Reader":
        if not self.is_set:
            raise self.error(f"is missing; {advice}")
        return self

    def error(self, problem: str) -> Malformed:
        return Malformed(self.where, problem, self.path)

    def text(self, longest: int = _LONGEST_TEXT) -> str:
        if not self.is_set:
            return ""
        if not isinstance(self.value, str):
            raise self._wrong_type("text; put it in quotes")
        return self._passed(check_text, self.value, longest)

    def name(self, rule: NameRule) -> str:
        return self._passed(rule.check, self.text()) if self.is_set else ""

    def distinct_names(self, rule: NameRule) -> tuple[str, ...]:
        names: dict[str, None] = {}
        for item in self.items():
            if (name := item.required("give a name").name(rule)) in names:
                raise item.error(f'"{name}" is listed twice; keep one')
            names[name] = None
        return tuple(names)

    def choice(self, choices: Collection[str], default: str = "") -> str:
        if self.is_set and self.text() not in choices:
            raise self._wrong_type(f"one of {', '.join(choices)}")
        return self.text() or default

    def flag(self) -> bool:
        """Annotations hold their booleans as text."""
        if isinstance(self.value, bool):
            return self.value
        return replace(self, value=self.text().lower()).choice(("true", "false")) == "true"

    def whole_number(self, least: int = 0, most: int = LARGEST_INT) -> int | None:
        if not self.is_set:
            return None
        if type(self.value) is not int or not least <= self.value <= most:
            raise self._wrong_type(f"a whole number from {least} to {most}")
        return self.value

    def quantity(self, resource: str, *, g_is_gib: bool = False) -> int | None:
        if not self.is_set:
            return None
        try:
            return parse_quantity(resource, self.value, g_is_gib=g_is_gib)
        except ValueError as error:
            raise self.error(shortened(str(error), 200)) from None

    def size(self) -> int | None:
        """In bytes. As in the API, a bare number counts GiB."""
        written = str(self.value).strip() if isinstance(self.value, str | int | float) else ""
        if written.endswith("m"):
            raise self.error("is in thousandths of a byte; for mebibytes, write Mi")
        sized = replace(self, value=f"{written}Gi") if written[-1:].isdigit() else self
        return sized.quantity("storage", g_is_gib=True)

    def device_memory(self) -> int | None:
        if not self.is_set:
            return None
        try:
            size = parse_size(self.value)
        except ValueError:
            size = 0
        if size < MIB:
            raise self._wrong_type("a size of 1Mi or more, with its unit, such as 10Gi or 10GiB")
        return size

    def moment(self) -> datetime:
        try:
            moment = datetime.fromisoformat(self.text())
        except ValueError:
            raise self.error("must be a time such as 2030-05-01T00:00:00Z") from None
        self._passed(check_moment, moment)
        return moment

    def absolute_path(self, default: str = "") -> str:
        path = self.text() or default
        if path and (not path.startswith("/") or ".." in path.split("/") or ":" in path):
            raise self._wrong_type("an absolute path, with no '..' or ':'")
        return path

    def items(self) -> list["Reader"]:
        if not self.is_set:
            return []
        if not isinstance(self.value, list):
            raise self._wrong_type("a list")
        return [
            Reader(item, f"{self.where}[{index}]", (*self.path, index))
            for index, item in enumerate(self.value)
        ]

    def entries(self, keys: NameRule | None = None) -> dict[str, "Reader"]:
        entries = {key: self.at(key) for key in self._mapping()}
        for key, entry in entries.items():
            if keys:
                replace(entry, where=self.where)._passed(keys.check, key)
        return entries

    def check_keys(self, known: Collection[str], advice: str = "use one of") -> None:
        if unknown := self._mapping().keys() - set(known):
            raise self.at(min(unknown)).error(f"is not known; {advice} {', '.join(known)}")

    def _passed(self, check: Callable[..., T], *arguments: object) -> T:
        try:
            return check(self.where, *arguments)
        except BadInput as error:
            raise self.error(error.problem) from None

    def _mapping(self) -> Mapping[str, Any]:
        if self.is_set and not isinstance(self.value, Mapping):
            raise self._wrong_type("a mapping of keys to values")
        return self.value or {}

    def _wrong_type(self, wanted: str) -> BadInput:
        return self.error(f"is {shortened(repr(self.value), 60)}, but must be {wanted}")


def path_below(outer: str, where: str) -> str | None:
    """What follows `outer` in `where`, such as "[0].key". None if it does not lie there."""
    rest = where.removeprefix(outer)
    return rest if rest != where and rest[:1] in ("", ".", "[") else None
