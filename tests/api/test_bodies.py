import random
import tracemalloc
from urllib.parse import parse_qsl, urlencode

from graphql_api.api.limits.bodies import read_form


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
