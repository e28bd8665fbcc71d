"""A Strawberry schema with the types of another, whose every value is a ready attribute."""

import enum
import inspect
from types import GenericAlias, SimpleNamespace
from typing import Annotated, Any

import graphql
import strawberry
from strawberry.extensions import ParserCache, ValidationCache
from strawberry.scalars import JSON
from strawberry.schema.config import StrawberryConfig

_SCALARS = {"String": str, "Int": int, "Float": float, "Boolean": bool, "ID": strawberry.ID}


class BareSchema:
    """Only root fields have a resolver. It takes their arguments, and ignores them."""

    def __init__(self, original: graphql.GraphQLSchema) -> None:
        assert original.query_type
        self._query = original.query_type
        self._classes: dict[str, Any] = {}
        self.schema = strawberry.Schema(
            self._named(self._query),
            config=StrawberryConfig(auto_camel_case=False),
            extensions=[ParserCache, ValidationCache],
        )

    def root_value(self, query: str, data: dict[str, Any]) -> dict[str, Any]:
        """The objects for which `query` gives `data`, by the alias of each root field."""
        operation = graphql.get_operation_ast(graphql.parse(query))
        assert operation
        nodes = [n for n in operation.selection_set.selections if isinstance(n, graphql.FieldNode)]
        fields = {(node.alias or node.name).value: node.name.value for node in nodes}
        return {key: self._value(self._query.fields[fields[key]].type, data[key]) for key in data}

    def _value(self, shape: Any, value: Any) -> Any:
        shape = graphql.get_nullable_type(shape)
        if value is None:
            return None
        if isinstance(shape, graphql.GraphQLList):
            return [self._value(shape.of_type, each) for each in value]
        if isinstance(shape, graphql.GraphQLEnumType):
            return self._classes[shape.name][value]
        if isinstance(shape, graphql.GraphQLObjectType):
            fields = {_attribute(k): self._value(shape.fields[k].type, v) for k, v in value.items()}
            return SimpleNamespace(**fields)
        return value

    def _annotation(self, shape: Any) -> Any:
        inner = graphql.get_nullable_type(shape)
        is_list = isinstance(inner, graphql.GraphQLList)
        plain = (
            GenericAlias(list, self._annotation(inner.of_type)) if is_list else self._named(inner)
        )
        return plain | None if inner is shape else plain

    def _named(self, shape: Any) -> Any:
        if shape.name in self._classes:
            return self._classes[shape.name]
        if isinstance(shape, graphql.GraphQLEnumType):
            members: Any = enum.Enum(shape.name, list(shape.values))  # type: ignore[misc]
            return self._classes.setdefault(shape.name, strawberry.enum(members))
        if not isinstance(shape, graphql.GraphQLObjectType | graphql.GraphQLInputObjectType):
            return _SCALARS.get(shape.name, JSON)
        # Known before its fields are, since types refer to each other.
        made = self._classes[shape.name] = type(shape.name, (), {"__annotations__": {}})
        for name, field in shape.fields.items():
            made.__annotations__[_attribute(name)] = self._annotation(field.type)
            setattr(made, _attribute(name), self._field(shape, name))
        return strawberry.type(made, is_input=isinstance(shape, graphql.GraphQLInputObjectType))

    def _field(self, shape: Any, name: str) -> Any:
        if shape is not self._query:
            return strawberry.field(name=name, default=strawberry.UNSET)

        def resolve(root: dict[str, Any], info: strawberry.Info, **_arguments: object) -> Any:
            return root[str(info.path.key)]

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [*inspect.signature(resolve).parameters.values()][:2] + [
            inspect.Parameter(
                _attribute(key),
                keyword,
                default=strawberry.UNSET,
                annotation=Annotated[self._annotation(each.type), strawberry.argument(name=key)],
            )
            for key, each in shape.fields[name].args.items()
        ]
        resolve.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return strawberry.field(resolve, name=name)


def _attribute(field: str) -> str:
    """Some fields are named as Python's keywords are."""
    return f"{field}_"
