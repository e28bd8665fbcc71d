"""What holds for the schema as a whole."""

from pathlib import Path

import pytest
from graphql import GraphQLError, parse, validate

from graphql_api.api.access import Access, Guard
from graphql_api.api.context import Context
from graphql_api.api.errors import format_error
from graphql_api.api.playground.page import EXAMPLES
from graphql_api.api.schema import build_schema
from graphql_api.base import errors

SCHEMA = build_schema()


def guards(root):
    return {
        SCHEMA.config.name_converter.from_field(field): [
            each.access for each in field.extensions if isinstance(each, Guard)
        ]
        for field in root.__strawberry_definition__.fields
    }


def test_the_exported_schema_is_current():
    exported = (Path(__file__).parents[2] / "schema.graphql").read_text()
    assert exported == SCHEMA.as_str() + "\n", "run: moorage schema > schema.graphql"


def test_every_type_and_field_is_described():
    types = {
        name: type_
        for name, type_ in SCHEMA._schema.type_map.items()
        if not name.startswith("__") and name not in ("Query", "Mutation", "Subscription")
    }
    assert [name for name, type_ in types.items() if not type_.description] == []
    assert [
        f"{type_.name}.{name}"
        for type_ in (*types.values(), SCHEMA._schema.query_type, SCHEMA._schema.mutation_type)
        for name, field in getattr(type_, "fields", {}).items()
        if not (field.description or "").partition("\n\n")[0]
    ] == []


def test_every_root_field_declares_who_may_call_it():
    declared = [*map(guards, (SCHEMA.query, SCHEMA.mutation, SCHEMA.subscription))]
    assert [name for root in declared for name, access in root.items() if len(access) != 1] == []


def test_no_mutation_is_open_to_a_token_that_only_reads():
    reading = (Access.READ, Access.READ_OR_LAUNCH, Access.ADMIN_READ)
    assert [name for name, [access] in guards(SCHEMA.mutation).items() if access in reading] == []


async def test_the_guard_runs_before_the_resolver_and_introspection_needs_no_token():
    anonymous = Context(services=None, identity=errors.Unauthenticated("Sign in."))
    for query in ("{ images(page: 0) { id } }", 'mutation { apply(text: "") { warnings } }'):
        [error] = (await SCHEMA.execute(query, context_value=anonymous)).errors
        assert isinstance(error.original_error, errors.Unauthenticated)
    assert not (
        await SCHEMA.execute("{ __schema { types { name } } }", context_value=anonymous)
    ).errors


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.graphql")), ids=lambda path: path.stem)
def test_the_playgrounds_examples_are_valid(example):
    assert validate(SCHEMA._schema, parse(example.read_text())) == []


def test_an_unexpected_failure_is_logged_and_not_shown(caplog):
    failure = GraphQLError("x", path=["me"], original_error=KeyError("secret detail"))
    shown = format_error(failure, ())
    assert shown["extensions"] == {"code": "INTERNAL_SERVER_ERROR"}
    assert "secret detail" not in str(shown)
    assert "secret detail" in caplog.text
    assert shown["message"].split()[-1].rstrip(".") in caplog.text
