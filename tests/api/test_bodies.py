import random
import tracemalloc
from urllib.parse import parse_qsl, urlencode

import pytest

from graphql_api.api.limits.bodies import LARGEST_BODY, read_form, read_json


def test_a_form_is_read_as_urllib_reads_it():
    chance = random.Random(1)
    parts = ["a", "+", "=", "&", "%", "%4", "%2B", "%26", "%C3%A9", "%FF", "é", "\n"]
    short = ["".join(chance.choices(parts, k=12)) for _ in range(500)]
    long = [urlencode({"query": "a" * shift + "é" * 12_000}) for shift in range(6)]
    for text in short + long:
        assert read_form(text.encode()) == dict(parse_qsl(text))


def test_a_form_of_nothing_but_escapes_or_fields_takes_little_memory():
    body = b"query=" + b"%41" * 200_000
    tracemalloc.start()
    try:
        assert read_form(body) == {"query": "A" * 200_000}
        assert read_form(b"a=b&" * 200_000) is None
        assert tracemalloc.get_traced_memory()[1] < 20 * len(body)
    finally:
        tracemalloc.stop()


def test_long_json_takes_memory_in_proportion():
    body = b'{"query": "{ __typename }"}'.ljust(LARGEST_BODY)
    tracemalloc.start()
    try:
        assert read_json(body) == {"query": "{ __typename }"}
        assert tracemalloc.get_traced_memory()[1] < len(body)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("length", [0, 2_000_000])
@pytest.mark.parametrize("text", [b"[NaN]", b'["\\ud800"]', b'["\xff"]', b"{} x", b"[1,]"])
def test_what_is_not_json_is_refused_at_any_length(text, length):
    with pytest.raises(ValueError, match="line 1 column"):
        read_json(text.ljust(length))
