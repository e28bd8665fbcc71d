"""Shorthand for declaring fields, so that none goes without a description."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NewType

import strawberry
from strawberry.extensions import FieldExtension
from strawberry.utils.str_converters import to_camel_case

from graphql_api.api.access import Access, Guard
from graphql_api.base.quantities import MEMORY, format_quantity

Quantity = NewType("Quantity", str)
Resources = NewType("Resources", object)

SCALARS = {
    Quantity: strawberry.scalar(
        name="Quantity",
        description="An amount as Kubernetes writes it, such as '4', '500m' or '12Gi'.",
    ),
    Resources: strawberry.scalar(
        name="Resources",
        description="An object that maps resources, or resource classes, to quantities.",
    ),
}


def size_in_bytes(amount: int | None) -> Quantity | None:
    return None if amount is None else Quantity(format_quantity(MEMORY, amount))


def about(description: str, **options: Any) -> Any:
    return strawberry.field(description=description, **options)


def optional(description: str, **options: Any) -> Any:
    """An input field that can be left out, which is not the same as null."""
    return about(description, default=strawberry.UNSET, **options)


def computed(resolver: Callable[..., Any]) -> Any:
    """A field that is described by its resolver's docstring."""
    name = to_camel_case(resolver.__name__.removesuffix("_"))
    return strawberry.field(resolver, name=name, description=_docstring(resolver))


def root(
    access: Access, extensions: Sequence[FieldExtension] = (), *, hub: bool = False, **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """A field of Query, Mutation or Subscription."""

    def declare(resolver: Callable[..., Any]) -> Any:
        description = f"{_docstring(resolver)}\n\n{access.description}"
        if hub:
            description += " PrimeHub's shared secret may call it too."
        # The last extension runs first.
        guarded = [*extensions, Guard(access, hub=hub)]
        field: Any = (
            strawberry.subscription if inspect.isasyncgenfunction(resolver) else strawberry.field
        )
        return field(resolver, description=description, extensions=guarded, **options)

    return declare


def given(data: Any, *, without: Sequence[str] = ()) -> dict[str, Any]:
    """The fields of an input that the caller wrote, by their names in the schema."""
    values = (
        (field.graphql_name or to_camel_case(field.python_name), getattr(data, field.python_name))
        for field in data.__strawberry_definition__.fields
        if field.python_name not in without
    )
    return {name: _plain(value) for name, value in values if value is not strawberry.UNSET}


def set_in(data: Any) -> dict[str, Any]:
    """As `given`, for an input in which null means the same as leaving a field out."""
    return {name: value for name, value in given(data).items() if value is not None}


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return given(value)
    return [*map(_plain, value)] if isinstance(value, list) else value


def _docstring(resolver: Callable[..., Any]) -> str:
    return " ".join((inspect.getdoc(resolver) or "").split())
