import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput, LimitExceeded
from graphql_api.manifests.scalars import Respelt
from graphql_api.manifests.text import DEEPEST, LONGEST_TEXT, MOST_VALUES, line_of, parse_manifests
from tests.builders import cases, json_values, seeded
from tests.manifests.huge_texts import refusals_of_huge_texts
from tests.support.caps import under_caps

A, B = {"kind": "A"}, {"kind": "B"}


@cases(
    "text, manifests",
    {
        "empty documents are skipped": ("---\n# note\n---\nkind: A\n---\nkind: B\n---\n", [A, B]),
        "a file from Windows": ("\ufeffkind: A\r\n---\r\nkind: B\r\n", [A, B]),
        "two such files, joined": ("\ufeffkind: A\r\n\ufeff---\r\n\ufeffkind: B\r\n", [A, B]),
        "two JSON files, joined": ('\ufeff{"kind": "A"}\ufeff{"kind": "B"}\r\n', [A, B]),
        "JSON's surrogate pairs": ('{"a": "\\ud83d\\ude00"}', [{"a": "😀"}]),
        "what is quoted or tagged": (
            "a: ['no', \"010\", !!str 1:30]",
            [{"a": ["no", "010", "1:30"]}],
        ),
        "what only starts as a number": (
            "a: [073d6, 1.2.3, 4G]",
            [{"a": ["073d6", "1.2.3", "4G"]}],
        ),
        "a number keeps its spelling": ("a: [1.5, 1.10]", [{"a": [1.5, Respelt(1.1, "1.10")]}]),
        "JSON indented with tabs": ('{\n\t"kind": "A"\n}', [A]),
        "a JSON array": ('[{"kind": "A"}, {"kind": "B"}]', [A, B]),
        "kubectl's list": ("kind: List\nitems:\n- kind: A\n- kind: B", [A, B]),
        "a list within a list": ("kind: List\nitems: [{kind: AList, items: [{kind: A}]}]", [A]),
        "items alone make no list": ("kind: A\nitems: []", [{**A, "items": []}]),
        "a date stays text": ("at: 2030-01-01T00:00:00Z", [{"at": "2030-01-01T00:00:00Z"}]),
        "so does an equals sign": ("sign: =", [{"sign": "="}]),
        "keys become text": ("80: a\ntrue: b", [{"80": "a", "true": "b"}]),
        "anchors and merges": (
            "a: &a {x: 1}\nb: {<<: *a, y: 2}",
            [{"a": {"x": 1}, "b": {"x": 1, "y": 2}}],
        ),
    },
)
def test_text_as_people_save_it(text, manifests):
    assert parse_manifests(text) == manifests


@cases(
    "text, complaint",
    {
        "only a comment": ("# nothing", "no object"),
        "a file's name": ("tree.yaml", "where an object with a kind should be"),
        "bad indentation": ("a:\n  b: 1\n c: 2", "line 3"),
        "a repeated key": ("a: 1\na: 2", "line 2: duplicate.*line 1"),
        "a repeated key in JSON": ('{"a": 1,\n"a": 2}', "line 2.*duplicate"),
        "a Python object": ("a: !!python/name:len", "line 1"),
        "bytes": ("a: !!binary aGk=", "line 1: the tag"),
        "not a number": ('{"a": NaN}', "JSON cannot hold"),
        "more than 64 bits": (f"a: {2**63}", "JSON cannot hold"),
        "a NUL": ('{"a": "\\u0000"}', "NUL"),
        "a broken character is not quoted back": (
            '"\\ud800": 1\n' * 2,
            "line 1: .*invalid Unicode",
        ),
        "an escape beyond Unicode": ('a: "\\UFFFFFFFF"', "not YAML"),
        "a tag that does not fit": ("a: !!bool maybe", "line 1: the tag"),
        "Norway": ("a: 1\r\nb: no", "line 2: no is a boolean to some"),
        "octal, or not": ("a:\n- 010", "line 2: .*010 in different ways"),
        "ninety, or not": ("\n\na: 1:30", "line 3: .*1:30 in different ways"),
        "a thousand, or not": ("a: 1_000", "line 1: .*different ways"),
        "a control character": ("é: é\nb: \x07", "line 2: .*control"),
        "a tab": ("é:\n\tb: 1", "line 2: .*not tabs"),
        "an open quote": ("a: 1\nb: 'x\nc: 2\n", "from line 2"),
        "an unfilled template": ("a: 1\nb: {{ name }}", "line 2: .*template"),
        "an alias to itself": ("a: &a [*a]", "line 1: .*anchor"),
        "an alias to another document": ("a: &a 1\n---\nb: *a", "line 3: .*anchor"),
    },
)
def test_refusals(text, complaint):
    with pytest.raises(BadInput, match=f"^text: .*{complaint}"):
        parse_manifests(text)


def test_every_value_knows_its_line():
    for text in ("#\na:\n- 1\n- b:\n   c: 2", '\n{"a":\n[1,\n{"b":\n{"c": 2}}]}'):
        [manifest] = parse_manifests(text)
        paths = [(), ("a", 0), ("a", 1, "b", "c"), ("a", 1, "b", "absent"), ("a", 0, "deeper")]
        assert [line_of(manifest, path) for path in paths] == [2, 3, 5, 4, 3]


def repeated(values):
    """A text of that many values, most of them behind aliases."""
    copies, rest = divmod(values - 1004, 1000)
    return f"a: &a [{'1,' * 999}]\nb: [{'*a,' * copies}{'1,' * rest}]"


@cases(
    "text, size, limit",
    {
        "length": (lambda size: "a: 1\n".ljust(size, "#"), LONGEST_TEXT, "characters"),
        "values": (repeated, MOST_VALUES, "values"),
        "depth": (lambda size: "a:\n" + "- " * (size - 1) + "1", DEEPEST, "levels"),
        "depth in JSON": (lambda size: '{"a":' * size + "1" + "}" * size, DEEPEST, "levels"),
        "depth through an alias": (
            lambda size: f"a: &a {'[' * 50}{']' * 50}\nb:\n{'- ' * (size - 51)}*a",
            DEEPEST,
            "levels",
        ),
    },
)
def test_a_text_may_reach_each_limit_and_not_pass_it(text, size, limit):
    assert len(parse_manifests(text(size))) == 1
    with pytest.raises(LimitExceeded, match=f"more than {size} {limit}"):
        parse_manifests(text(size + 1))


def test_far_above_a_limit_the_refusal_is_cheap_and_names_it():
    refusals = under_caps(refusals_of_huge_texts, mebibytes=512, cpu_seconds=15)
    assert [limit in message for limit, message in refusals] == [True] * 9


PIECES = [
    *"[]{},'\"\n\t\\#|>=~\0",
    *("a: ", "- ", "? ", ": ", "  ", "1", "0x", "1_", "._", "&a ", "*a ", "<<: ", "\n---\n"),
    *(f"!!{tag} " for tag in ("int", "float", "set", "omap", "pairs", "map", "seq", "timestamp")),
    *(
        "%YAML 1.3\n",
        "%YAML 1.1\n",
        "kind: List\nitems: ",
        "\ud800",
        "\ufeff",
        "\r",
        "!%ff ",
        "no",
        "1.10",
    ),
]


@seeded(200)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_gives_plain_objects_or_a_refusal(text):
    try:
        manifests = parse_manifests(text)
    except (BadInput, LimitExceeded) as error:
        refusal = str(error).encode()
    else:
        refusal = None
        assert all(isinstance(each, dict) for each in manifests)
        json.dumps(manifests, allow_nan=False, default=lambda respelt: respelt.value)
    assert refusal is None or refusal.startswith(b"text: ")


@seeded(30)
@given(json_values(words=("😀", "no", "1e3")).filter(lambda value: str(2**63) not in str(value)))
def test_json_reads_the_same_as_yaml(value):
    text = json.dumps({"spec": value}, ensure_ascii=False)
    assert parse_manifests(text) == parse_manifests(f"---\n{text}") == [{"spec": value}]
