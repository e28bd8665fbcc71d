import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base import names
from graphql_api.base.errors import BadInput
from graphql_api.base.names import is_numeral
from tests.builders import cases, seeded


@cases(
    "rule, name, allowed",
    {
        "a label has up to 63 characters": (names.DNS_LABEL, "a" * 63, True),
        "a label has no more": (names.DNS_LABEL, "a" * 64, False),
        "a label has no dot": (names.DNS_LABEL, "a.b", False),
        "a final newline does not slip through": (names.DNS_LABEL, "a\n", False),
        "a number is no name": (names.DNS_LABEL, 5, False),
        "a name has dots": (names.DNS_NAME, "tf-2.1", True),
        "a name has no empty part": (names.DNS_NAME, "a..b", False),
        "a name has no capital": (names.DNS_NAME, "Big", False),
        "a key has a prefix of up to 253": (names.LABEL_KEY, f"{'a' * 253}/{'B' * 63}", True),
        "a key has no longer prefix": (names.LABEL_KEY, f"{'a' * 254}/b", False),
        "a key has no longer name": (names.LABEL_KEY, "b" * 64, False),
        "a value can be empty": (names.LABEL_VALUE, "", True),
        "a resource needs a domain": (names.EXTENDED_RESOURCE, "nvidia.tesla.k80", False),
        "a resource's domain is bounded too": (names.EXTENDED_RESOURCE, f"{'a' * 254}/b", False),
        "a variable can have a dash": (names.VARIABLE, "MY-DB_URL", True),
        "a variable has no equals sign": (names.VARIABLE, "A=B", False),
    },
)
def test_rules(rule, name, allowed):
    assert rule.allows(name) is allowed


def test_a_refusal_names_the_field_and_the_fix_briefly():
    with pytest.raises(BadInput, match=r"^data\.name: .{,80} is not valid; use at most 63"):
        names.DNS_LABEL.check("data.name", "X" * 5000)


@cases("text", {"a NUL": "a\0", "half a surrogate pair": "\ud83d", "too much": "abcd"})
def test_text_that_a_store_would_choke_on(text):
    with pytest.raises(BadInput, match=r"^note: "):
        names.check_text("note", text, 3)


@seeded()
@given(st.text(max_size=90) | st.text("aA-_.", min_size=50, max_size=70))
def test_any_text_gives_a_label_of_its_own(text):
    labels = {names.as_label(each) for each in (text, text + "_", text + "!")}
    assert len(labels) == 3
    assert all(map(names.DNS_LABEL.allows, labels))


def test_an_id_is_its_own_label():
    assert names.as_label(fresh := names.new_id()) == fresh


def test_a_numeral_is_ascii_digits_up_to_a_length():
    texts = ("0", "999", "1000", "", "-1", "1.0", "\u0663")
    assert [text for text in texts if is_numeral(text, 3)] == ["0", "999"]
