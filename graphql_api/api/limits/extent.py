"""How large a document is with its fragments written out, found without writing them out."""

from collections.abc import Iterable
from dataclasses import dataclass

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLNamedType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SchemaMetaFieldDef,
    SelectionNode,
    SelectionSetNode,
    TypeMetaFieldDef,
    get_named_type,
    get_nullable_type,
    is_list_type,
)

# How long lists are taken to be before they are read. A request then pays for the real lengths.
# It is low, since a guess that is too high refuses requests whose answers are small.
_USUAL_LENGTH = 3
_TYPES_IN_THE_SCHEMA = 100
_META_FIELDS = {"__schema": SchemaMetaFieldDef, "__type": TypeMetaFieldDef}


@dataclass(frozen=True)
class Extent:
    depth: int = 0
    fields: int = 0
    aliases: int = 0
    # An estimate of the values in the answer.
    cost: int = 0


def measure(schema: GraphQLSchema, document: DocumentNode) -> Extent:
    """The document need not be valid."""
    return _Measurer(schema, document).whole()


def _side_by_side(parts: Iterable[Extent]) -> Extent:
    depth = fields = aliases = cost = 0
    for part in parts:
        depth = max(depth, part.depth)
        fields, aliases, cost = fields + part.fields, aliases + part.aliases, cost + part.cost
    return Extent(depth, fields, aliases, cost)


class _Measurer:
    def __init__(self, schema: GraphQLSchema, document: DocumentNode) -> None:
        self._schema = schema
        self._definitions = document.definitions
        self._fragments = {
            each.name.value: each
            for each in document.definitions
            if isinstance(each, FragmentDefinitionNode)
        }
        self._measured: dict[int, Extent] = {}

    def whole(self) -> Extent:
        operations = [
            self._selections(each.selection_set, self._schema.get_root_type(each.operation))
            for each in self._definitions
            if isinstance(each, OperationDefinitionNode)
        ]
        # They never run, but validating them takes time too.
        unused = (
            self._fragment(each)
            for each in self._definitions
            if isinstance(each, FragmentDefinitionNode) and id(each) not in self._measured
        )
        total = _side_by_side([*operations, *unused])
        dearest = max((each.cost for each in operations), default=0)
        return Extent(total.depth, total.fields, total.aliases, dearest)

    def _selections(self, block: SelectionSetNode | None, on: GraphQLNamedType | None) -> Extent:
        return _side_by_side(self._one(each, on) for each in (block.selections if block else ()))

    def _one(self, node: SelectionNode, on: GraphQLNamedType | None) -> Extent:
        if isinstance(node, FragmentSpreadNode):
            fragment = self._fragments.get(node.name.value)
            return _side_by_side(
                [Extent(fields=1), *([self._fragment(fragment)] if fragment else [])]
            )
        if isinstance(node, InlineFragmentNode):
            if node.type_condition:
                on = self._schema.get_type(node.type_condition.name.value)
            return self._selections(node.selection_set, on)
        assert isinstance(node, FieldNode)
        return self._field(node, on)

    def _field(self, node: FieldNode, on: GraphQLNamedType | None) -> Extent:
        name = node.name.value
        field = _META_FIELDS.get(name) or getattr(on, "fields", {}).get(name)
        inner = self._selections(node.selection_set, field and get_named_type(field.type))
        length = 1
        if field and is_list_type(get_nullable_type(field.type)):
            length = _TYPES_IN_THE_SCHEMA if name == "types" else _USUAL_LENGTH
        aliases = inner.aliases + (node.alias is not None)
        return Extent(inner.depth + 1, inner.fields + 1, aliases, 1 + length * inner.cost)

    def _fragment(self, fragment: FragmentDefinitionNode) -> Extent:
        if id(fragment) not in self._measured:
            self._measured[id(fragment)] = Extent()  # Ends a cycle, which validation reports.
            on = self._schema.get_type(fragment.type_condition.name.value)
            self._measured[id(fragment)] = self._selections(fragment.selection_set, on)
        return self._measured[id(fragment)]
