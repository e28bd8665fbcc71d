"""Apart from the tests, so that the process which reads these need not import pytest."""

from graphql_api.base.errors import LimitExceeded
from graphql_api.manifests.text import LONGEST_TEXT, parse_manifests


def bomb(level, levels=9):
    lines = (f"a{n + 1}: &a{n + 1} {level % ', '.join([f'*a{n}'] * 9)}" for n in range(levels))
    return "\n".join(["a0: &a0 {x: 1}", *lines, ""])


def refusals_of_huge_texts():
    texts = {
        "characters": ["#" * 50 * LONGEST_TEXT],
        "values": [
            bomb("[%s]", 50),
            bomb("{<<: [%s]}", 40),
            "---\n".join([bomb("{<<: [%s]}", 5)] * 5000),
            f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 300_000}]",
            f"a: [{'[],' * 600_000}]",
        ],
        "levels": ["[" * 2_000_000, "- " * 1_000_000, "{a: " * 500_000],
    }
    refusals = []
    for limit, each in texts.items():
        for text in each:
            try:
                parse_manifests(text)
            except LimitExceeded as refusal:
                refusals.append((limit, str(refusal)))
            else:
                raise AssertionError(f"{text[:30]!r} and so on was not refused")
    return refusals
