"""All that one kind of definition has to say about itself. The rest is shared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, Path, check_json, dig, with_value
from graphql_api.base.errors import BadInput
from graphql_api.definitions.reader import Reader, path_below
from graphql_api.definitions.shape import Shape

T = TypeVar("T")

# The fields that a mutation sets, by their names in the API. None clears one.
Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Definition(Generic[T]):
    """A stored object. A malformed one has a `problem` in place of a `value`."""

    name: str
    manifest: Document
    value: T | None
    problem: str | None = None

    @property
    def display_name(self) -> str:
        return self._text("displayName") or self.name

    @property
    def description(self) -> str | None:
        return self._text("description")

    def _text(self, key: str) -> str | None:
        text = dig(self.manifest, "spec", key)
        return text if isinstance(text, str) else None


@dataclass(frozen=True)
class Reference:
    """An object in the same namespace that a definition needs, and does not own."""

    resource: Resource
    name: str


@dataclass(frozen=True)
class Companion:
    """An object that is created and deleted with its definition."""

    resource: Resource
    manifest: Document

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])


def _nothing(*_ignored: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[T]):
    resource: Resource
    noun: str
    # Raises BadInput for a malformed object.
    decode: Callable[[Reader], T]
    # The fields that `apply` takes in a spec, and `export` writes.
    spec: Mapping[str, Shape]
    # The annotations that are fields too. `apply` refuses others that have their prefix.
    annotations: tuple[str, ...] = ()
    # Where each field of the API is stored.
    paths: Mapping[str, Path] = field(default_factory=dict)
    # From the fields that a mutation gives, and the manifest so far, to the values to store.
    encode: Callable[[Fields, Document], Fields] = lambda fields, _manifest: fields
    # Raises BadInput for a step from the first value to the second that is not allowed.
    check_update: Callable[[T, T], object] = _nothing
    warnings: Callable[[T], Sequence[str]] = _nothing
    references: Callable[[T], Sequence[Reference]] = _nothing
    companions: Callable[[T, Fields], Sequence[Companion]] = _nothing
    # Keys of the spec that say one thing in different ways. Applying any replaces them all.
    synonyms: frozenset[str] = frozenset()
    # A spec that has any of these keys is kept out of the journal.
    confidential: frozenset[str] = frozenset()
    # A flag in the spec that one definition at most may have. Setting it clears the others.
    default_key: str | None = None
    role_prefix: str | None = None
    # The key under which a Group's manifest lists its grants.
    grants_key: str | None = None
    has_write_role: bool = False
    is_singleton: bool = False
    # A cluster may lack its definition, or Moorage the rights to it. It then has none.
    is_optional: bool = False
    # True for one that uses others of its kind, and so is written after them.
    comes_last: Callable[[T], bool] = lambda _value: False

    def read(self, manifest: Document) -> Definition[T]:
        name = manifest["metadata"]["name"]
        try:
            return Definition(name, manifest, self.decode(Reader(manifest)))
        except BadInput as error:
            return Definition(name, manifest, None, str(error))

    def needs(self, value: T) -> list[Reference]:
        """Every object that it cannot do without, whether it owns that or not."""
        owned = (Reference(each.resource, each.name) for each in self.companions(value, {}))
        return [*self.references(value), *owned]

    def is_unknown_annotation(self, key: str) -> bool:
        """Annotations are free, but under the kind's own prefix they are fields."""
        prefixes = tuple(f"{own.partition('/')[0]}/" for own in self.annotations if "/" in own)
        return key.startswith(prefixes) and key not in self.annotations

    def claims_default(self, manifest: Document) -> bool:
        if self.default_key is None:
            return False
        return str(dig(manifest, "spec", self.default_key)).lower() == "true"

    def with_fields(self, manifest: Document, fields: Fields) -> Document:
        for name, value in fields.items():
            check_json(name, value)
        for name, value in self.encode(fields, manifest).items():
            manifest = with_value(manifest, self.paths[name], value)
        return manifest

    def as_written(self, fields: Fields) -> Document:
        """The part of a manifest that holds just these fields, unchecked and not encoded."""
        part: Document = {}
        for name in fields.keys() & self.paths.keys():
            part = with_value(part, self.paths[name], fields[name])
        return part

    def in_api_terms(self, error: BadInput) -> BadInput:
        """The same error, naming the field of the API in place of the manifest's path."""
        for name, path in self.paths.items():
            if (rest := path_below(".".join(path), error.field)) is not None:
                return BadInput(name + rest, error.problem)
        return error


COMMON_PATHS: Mapping[str, Path] = {
    "displayName": ("spec", "displayName"),
    "description": ("spec", "description"),
}


def check_common(spec: Reader) -> None:
    for key in COMMON_PATHS:
        spec.at(key).text()
