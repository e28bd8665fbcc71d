"""The limits on a document are above real use, and measuring one agrees with writing it out."""

import contextlib
import os
import random
from pathlib import Path

import graphql
import pytest

from graphql_api.api.limits import documents
from graphql_api.api.limits.allowances import RequestRate
from graphql_api.api.limits.extent import measure
from graphql_api.api.playground.page import EXAMPLES
from graphql_api.app.settings import Settings
from graphql_api.base.errors import LimitExceeded, TooFrequent

SCHEMA = graphql.build_schema((Path(__file__).parents[2] / "schema.graphql").read_text())


def assert_well_within_the_limits(text):
    extent = measure(SCHEMA, documents.parsed(SCHEMA, text).document)
    assert extent.depth < documents.DEEPEST
    assert extent.fields < documents.MOST_FIELDS / 2
    assert extent.cost < Settings.model_fields["max_cost"].default / 2


def test_introspection_and_the_playgrounds_examples_are_well_within_the_limits():
    assert_well_within_the_limits(graphql.get_introspection_query(input_value_deprecation=True))
    for file in EXAMPLES.iterdir():
        assert_well_within_the_limits(file.read_text())


def test_primehubs_documents_are_well_within_the_limits():
    if not (folder := os.environ.get("MOORAGE_TEST_DATA")):
        pytest.skip("MOORAGE_TEST_DATA does not name the folder of real inputs")
    files = list(Path(folder).glob("primehub-ui/*/*.graphql"))
    assert files
    for file in files:
        assert_well_within_the_limits(file.read_text())


def test_long_documents_take_more_of_the_cache_and_one_in_use_stays():
    def read(number):
        return documents.parsed(SCHEMA, f"{{ a{number}: __typename }}".ljust(10_000))

    in_use, unused = read(0), read(1)
    for number in range(2, 30):
        read(number)
        assert read(0) is in_use
    assert read(1) is not unused


def selections(chance, fragments, room):
    """A block's text, and its depth, fields and aliases with `fragments` written out."""
    texts, depth, fields, aliases = [], 0, 0, 0
    for _ in range(chance.randint(1, 3)):
        text, *inner = selections(chance, fragments, room - 1) if room else ("", 0, 0, 0)
        if fragments and chance.random() < 0.3:
            name = chance.choice(list(fragments))
            text, inner, own = f"...{name}", fragments[name], (0, 1, 0)
        elif text and chance.random() < 0.3:
            text, own = f"... {chance.choice(['', 'on User', 'on No'])} {text}", (0, 0, 0)
        else:
            alias, name = chance.choice(["", "a: "]), chance.choice(["me", "groups", "users", "no"])
            text, own = f"{alias}{name} {text}", (1, 1, bool(alias))
        texts.append(text)
        depth = max(depth, inner[0] + own[0])
        fields, aliases = fields + inner[1] + own[1], aliases + inner[2] + own[2]
    return f"{{ {' '.join(texts)} }}", depth, fields, aliases


def test_measuring_a_document_agrees_with_writing_it_out():
    chance = random.Random(1)
    for _ in range(100):
        sizes, definitions = {}, []
        for name in "ABC":
            text, *sizes[name] = selections(chance, sizes, 1)
            definitions.append(f"fragment {name} on User {text}")
        text, depth, fields, aliases = selections(chance, sizes, 2)
        document = f"{{ ...A ...B ...C ... {text} }} {' '.join(definitions)}"
        depths, field_counts, alias_counts = zip(
            *sizes.values(), (depth, fields, aliases), strict=True
        )
        extent = measure(SCHEMA, graphql.parse(document))
        assert (extent.depth, extent.fields - 3) == (max(depths), sum(field_counts)), document
        assert extent.aliases == sum(alias_counts), document


def test_any_text_is_measured_or_refused_or_left_to_the_parser_to_report():
    chance, parsed = random.Random(2), 0
    pieces = """{ me { ...A } }|fragment A on User { groups { ...B } ...A }|type T { a: Int }
      |fragment B on ID { id ...A }|subscription { __schema { types { name } } }|{ ...Z }
      |query($v: [In!] = [{a: 1}]) @d { a(b: {c: [$v]}) @skip(if: $v) { ... @d(a: 1) { x } } }
      |mutation { ... on Mutation { __type { a } } }|extend schema @d|# note\n|"text"|{|\ud800"""
    for _ in range(500):
        text = " ".join(chance.choices(pieces.split("|"), k=chance.randint(0, 4)))
        with contextlib.suppress(LimitExceeded):
            parsed += documents.parsed(SCHEMA, text) is not None
    assert parsed > 100


def test_fragments_that_all_spread_each_other_are_not_written_out():
    spreads = " ".join(f"...F{n}" for n in range(9))
    text = "{ ...F0 }" + "".join(f"fragment F{n} on Query {{ {spreads} }}" for n in range(9))
    with pytest.raises(LimitExceeded, match="fields"):
        documents.parsed(SCHEMA, text)


@pytest.mark.parametrize("text", ["{ a }", "\n{\r\n a\r\rb\n\n}\n"])
def test_errors_are_located_as_graphql_core_locates_them(text):
    source = documents.parsed(SCHEMA, text).document.loc.source
    for position in (index for index, character in enumerate(text) if character != "\n"):
        assert source.get_location(position) == graphql.Source(text).get_location(position)


def test_a_caller_saves_up_ten_seconds_of_requests_and_no_more():
    def served(caller, now):
        for count in range(100):
            try:
                rate.charge(caller, now)
            except TooFrequent:
                return count
        return None

    rate = RequestRate(4)
    assert [served("ada", now) for now in (0, 0, 1, 500)] == [40, 0, 4, 40]
    assert served("bob", 500) == 40
    rate = RequestRate(0)
    assert served("ada", 0) is None
