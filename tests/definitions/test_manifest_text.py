import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput, LimitExceeded
from graphql_api.definitions.manifest_text import parse_manifests
from tests.builders import cases, json_values, seeded

A, B = {"kind": "A"}, {"kind": "B"}


@cases(
    "text, manifests",
    {
        "empty documents are skipped": ("---\n# note\n---\nkind: A\n---\nkind: B\n---\n", [A, B]),
        "a file from Windows": ("\ufeffkind: A\r\n---\r\nkind: B\r\n", [A, B]),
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
        "a repeated key": ("a: 1\na: 2", "line 2.*duplicate"),
        "a repeated key in JSON": ('{"a": 1,\n"a": 2}', "line 2.*duplicate"),
        "a Python object": ("a: !!python/name:len", "line 1"),
        "bytes": ("a: !!binary aGk=", "JSON cannot hold"),
        "not a number": ('{"a": NaN}', "JSON cannot hold"),
        "more than 64 bits": (f"a: {2**63}", "JSON cannot hold"),
        "a NUL": ('{"a": "\\u0000"}', "NUL"),
        "a broken character is not quoted back": ('"\\ud800": 1\n' * 2, "broken Unicode"),
        "an escape beyond Unicode": ('a: "\\UFFFFFFFF"', "not YAML"),
        "a tag that does not fit": ("a: !!bool maybe", "not YAML"),
    },
)
def test_refusals(text, complaint):
    with pytest.raises(BadInput, match=f"^text: .*{complaint}"):
        parse_manifests(text)


def bomb(level, levels=9):
    lines = (f"a{n + 1}: &a{n + 1} {level % ', '.join([f'*a{n}'] * 9)}" for n in range(levels))
    return "\n".join(["a0: &a0 {x: 1}", *lines, ""])


@pytest.mark.timeout(5)
@cases(
    "text",
    {
        "aliases in lists": bomb("[%s]"),
        "aliases in merges": bomb("{<<: [%s]}"),
        "aliases that an error would quote": bomb("[%s]") + "z: {z: {k: *a9, k: *a9}}",
        "merges spread over documents": "---\n".join([bomb("{<<: [%s]}", 5)] * 50),
        "an alias to itself": "a: &a [*a]",
        "a long text many times": f"a: &a {'x' * 20_000}\nb: &b [{'*a,' * 40}]\nc: [{'*b,' * 40}]",
        "deep JSON": "[" * 100_000,
        "deep YAML": "- " * 2000,
        "sheer length": "#" * 3_000_000,
    },
)
def test_what_would_exhaust_the_server_is_refused_quickly(text):
    with pytest.raises(LimitExceeded):
        parse_manifests(text)


PIECES = [
    *"[]{},'\"\n\t\\#|>=~\0",
    *("a: ", "- ", "? ", ": ", "  ", "1", "0x", "1_", "._", "&a ", "*a ", "<<: ", "\n---\n"),
    *(f"!!{tag} " for tag in ("int", "float", "set", "omap", "pairs", "map", "seq", "timestamp")),
    *("%YAML 1.3\n", "%YAML 1.1\n", "kind: List\nitems: ", "\ud800"),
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
        assert json.loads(json.dumps(manifests, allow_nan=False)) == manifests
    assert refusal is None or refusal.startswith(b"text: ")


@seeded(30)
@given(json_values(words=("😀", "no", "1e3")).filter(lambda value: str(2**63) not in str(value)))
def test_json_reads_the_same_as_yaml(value):
    text = json.dumps({"spec": value}, ensure_ascii=False)
    assert parse_manifests(text) == parse_manifests(f"---\n{text}") == [{"spec": value}]
