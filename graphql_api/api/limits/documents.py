"""Parses a GraphQL document once, and refuses one that is too large before it is validated."""

import re
from bisect import bisect_right
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    GraphQLSyntaxError,
    Source,
    SourceLocation,
    parse,
    specified_rules,
)
from strawberry.extensions import SchemaExtension
from strawberry.schema.schema import validate_document

from graphql_api.api.limits.arguments import weigh
from graphql_api.api.limits.bodies import DEEPEST_VALUE, value_too_deep
from graphql_api.api.limits.extent import Extent, measure
from graphql_api.base.errors import LimitExceeded

LONGEST_DOCUMENT = 2_500_000
MOST_TOKENS = 30_000
MOST_FIELDS = 5_000
MOST_ALIASES = 250
DEEPEST = 20

# A longer one has its data inline, and is unlikely to come again.
_LONGEST_REMEMBERED = 10_000
# Of all that are remembered. Once parsed, a character can take 300 bytes.
_CHARACTERS_REMEMBERED = 256_000
# A short one may still have a hundred errors.
_LEAST_WEIGHT = 1_000


@dataclass
class Parsed:
    document: DocumentNode
    estimated_cost: int
    variable_uses: Counter[str]
    _errors: list[GraphQLError] | None = None

    def validate(self, schema: GraphQLSchema) -> list[GraphQLError]:
        if self._errors is None:
            self._errors = validate_document(schema, self.document, tuple(specified_rules))
        return self._errors


class _IndexedSource(Source):
    """graphql-core would count the lines anew for each error."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(each.end() for each in re.finditer(r"\r\n|[\n\r]", self.body))]

    def get_location(self, position: int) -> SourceLocation:
        line = bisect_right(self._line_starts, position)
        return SourceLocation(line, position + 1 - self._line_starts[line - 1])


def parsed(schema: GraphQLSchema, text: str) -> Parsed | None:
    """None for a syntax error, which Strawberry then reports in its own way."""
    if len(text) > LONGEST_DOCUMENT:
        raise LimitExceeded.of("document size", LONGEST_DOCUMENT, "characters", "use variables")
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _latest)(schema, text)


def _parse(schema: GraphQLSchema, text: str) -> Parsed | None:
    try:
        document = parse(_IndexedSource(text), max_tokens=MOST_TOKENS)
        extent = measure(schema, document)
    except GraphQLSyntaxError as error:
        if f"{MOST_TOKENS} tokens" in error.message:
            raise _too_many_tokens() from None
        if "too deeply" in error.message:
            raise _too_deep() from None
        return None
    except RecursionError:
        raise _too_deep() from None
    _check(extent)
    arguments = weigh(document, most_fields=MOST_FIELDS, most_tokens=MOST_TOKENS)
    if arguments is None:
        raise _too_many_fields()
    if arguments.tokens > MOST_TOKENS:
        raise _too_many_tokens()
    if arguments.depth > DEEPEST_VALUE:
        raise value_too_deep()
    return Parsed(document, extent.cost, arguments.variable_uses)


class _Remembered:
    """Like `lru_cache`, but bounded by the documents' length and not by their number."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[GraphQLSchema, str], Parsed | None] = OrderedDict()
        self._weight = 0

    def __call__(self, schema: GraphQLSchema, text: str) -> Parsed | None:
        if (key := (schema, text)) not in self._kept:
            self._kept[key] = _parse(schema, text)
            self._weight += max(len(text), _LEAST_WEIGHT)
        self._kept.move_to_end(key)
        while self._weight > _CHARACTERS_REMEMBERED:
            (_, oldest), _ = self._kept.popitem(last=False)
            self._weight -= max(len(oldest), _LEAST_WEIGHT)
        return self._kept[key]


_remembered = _Remembered()
_latest = lru_cache(maxsize=1)(_parse)


def _check(extent: Extent) -> None:
    if extent.depth > DEEPEST:
        raise _too_deep()
    if extent.aliases > MOST_ALIASES:
        raise LimitExceeded.of("aliases", MOST_ALIASES, "a document", "send several requests")
    if extent.fields > MOST_FIELDS:
        raise _too_many_fields()


def _too_many_fields() -> LimitExceeded:
    unit = "a document, with its fragments written out"
    return LimitExceeded.of("fields", MOST_FIELDS, unit, "send several requests")


def _too_many_tokens() -> LimitExceeded:
    advice = "use variables, and do not repeat fields"
    return LimitExceeded.of("tokens", MOST_TOKENS, "a document", advice)


def _too_deep() -> LimitExceeded:
    return LimitExceeded.of("depth", DEEPEST, "levels", "ask for the inner objects separately")


class ReuseParsed(SchemaExtension):
    """In place of Strawberry's two caches, which would keep documents of any size."""

    _parsed: Parsed | None = None

    def on_parse(self) -> Iterator[None]:
        context = self.execution_context
        self._parsed = parsed(context.schema._schema, context.query or "")
        context.graphql_document = self._parsed.document if self._parsed else None
        yield

    def on_validate(self) -> Iterator[None]:
        context = self.execution_context
        if self._parsed:
            context.pre_execution_errors = self._parsed.validate(context.schema._schema)
        yield
