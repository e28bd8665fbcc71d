"""Finds the lists in the schema, and writes requests for them."""

from collections.abc import Iterator
from dataclasses import dataclass

from graphql import (
    GraphQLField,
    GraphQLObjectType,
    GraphQLSchema,
    get_named_type,
    get_nullable_type,
    is_leaf_type,
    is_list_type,
    is_required_argument,
)

from benchmarks.admin_pages.pages import Page
from benchmarks.scale.samples import ALWAYS_GIVEN
from graphql_api.base.documents import Document, merged

# Few, so that writing the answer does not hide the cost of finding its rows.
_USUAL_FIELDS = 3
_PAGE_INFO = "pageInfo { hasNextPage endCursor totalPage }"
# It is Keycloak's time, and not Moorage's.
_ASKS_KEYCLOAK = "apiTokenCount"


@dataclass(frozen=True)
class ListField:
    name: str
    field: GraphQLField
    # From the field's value to a row, such as edges and node.
    path: tuple[str, ...]
    row: dict[str, GraphQLField]

    @property
    def is_paged(self) -> bool:
        return "first" in self.field.args

    def request(self, label: str, given: Document, selection: str | None = None) -> Page:
        selection = selection or " ".join(_plain_fields(self.row)[:_USUAL_FIELDS])
        for step in reversed(self.path):
            selection = f"{step} {{ {selection} }}"
        if self.path:
            selection += f" {_PAGE_INFO}" + " totalCount" * ("totalCount" in _fields(self.field))
        first_page = {"page": 1} if "page" in self.field.args and "after" not in given else {}
        given = merged({**first_page, **ALWAYS_GIVEN.get(self.name, {})}, given)
        declared = ", ".join(f"${name}: {self.field.args[name].type}" for name in given)
        passed = ", ".join(f"{name}: ${name}" for name in given)
        declared, passed = (f"({each})" if given else "" for each in (declared, passed))
        return Page(label, f"query {declared} {{ {self.name}{passed} {{ {selection} }} }}", given)

    def selections(self) -> Iterator[tuple[str, str]]:
        """Other than the usual one, each with a label."""
        yield "all fields", " ".join(_plain_fields(self.row))
        for name, field in self.row.items():
            if _is_list(field) and _fields(field) and not _needs_arguments(field):
                yield f"with {name}", f"{name} {{ {_plain_fields(_fields(field))[0]} }}"

    def rows_in(self, data: Document) -> list[Document]:
        rows = data[self.name][self.path[0]] if self.path else data[self.name]
        return [row[self.path[1]] for row in rows] if self.path[1:] else list(rows)


def list_fields(schema: GraphQLSchema) -> Iterator[ListField]:
    assert schema.query_type
    for name, field in schema.query_type.fields.items():
        inner = _fields(field)
        if _is_list(field) and inner:
            yield ListField(name, field, (), inner)
        elif "edges" in inner:
            yield ListField(
                name, field, ("edges", "node"), _fields(_fields(inner["edges"])["node"])
            )
        elif "nodes" in inner and "pageInfo" in inner:
            yield ListField(name, field, ("nodes",), _fields(inner["nodes"]))


def _plain_fields(row: dict[str, GraphQLField]) -> list[str]:
    return [
        name
        for name, field in row.items()
        if is_leaf_type(get_named_type(field.type)) and not field.args and name != _ASKS_KEYCLOAK
    ]


def _fields(field: GraphQLField) -> dict[str, GraphQLField]:
    type_ = get_named_type(field.type)
    return dict(type_.fields) if isinstance(type_, GraphQLObjectType) else {}


def _is_list(field: GraphQLField) -> bool:
    return is_list_type(get_nullable_type(field.type))


def _needs_arguments(field: GraphQLField) -> bool:
    return any(map(is_required_argument, field.args.values()))
