"""What an unquoted word means. One that YAML's versions read differently means nothing."""

import json
import math
import re
from dataclasses import dataclass

from graphql_api.base.names import shortened

_LARGEST_INTEGER = 2**63 - 1
_LONGEST_NUMBER = 40


def _spellings(*words: str) -> list[str]:
    return [each for word in words for each in (word, word.capitalize(), word.upper())]


_NULLS = frozenset(("", "~", *_spellings("null")))
_BOOLEANS = dict.fromkeys(_spellings("true"), True) | dict.fromkeys(_spellings("false"), False)
_OLD_BOOLEANS = frozenset(_spellings("y", "yes", "on", "n", "no", "off"))
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]*+)")
_FLOAT = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN)")
# Other bases, a leading zero, underscores, and minutes and seconds.
_ODD_NUMBER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F_]++|0[oObB][0-9_]++"
    r"|[0-9][0-9_]*+(?::[0-5]?[0-9])*+(?:\.[0-9_]*+)?(?:[eE][-+]?[0-9]++)?)"
)


@dataclass(frozen=True, repr=False)
class Respelt:
    """A value such as 1.10 or True, which would not be the same text if written out again."""

    value: bool | int | float
    written: str

    def __repr__(self) -> str:
        return self.written


Scalar = str | bool | int | float | Respelt | None


def read_plain(word: str) -> Scalar:
    """Raises ValueError with a sentence for the user."""
    if word in _NULLS:
        return None
    if word in _OLD_BOOLEANS:
        raise ValueError(
            f"{word} is a boolean to some YAML parsers and text to others; "
            f'write true or false, or "{word}" in quotes'
        )
    value = _BOOLEANS[word] if word in _BOOLEANS else _number(word)
    if value is None:
        return word
    return value if repr(value).lower() == word else Respelt(value, word)


def needs_quotes(text: str) -> bool:
    try:
        return read_plain(text) != text
    except ValueError:
        return True


def as_text(value: str | bool | int | float) -> str:
    """People write `homeSymlink: true`, and Kubernetes wants "true"."""
    return value if isinstance(value, str) else json.dumps(value)


def _number(word: str) -> int | float | None:
    if word[0] not in "+-.0123456789":
        return None
    if _INTEGER.fullmatch(word):
        if len(word) <= _LONGEST_NUMBER and abs(int(word)) <= _LARGEST_INTEGER:
            return int(word)
    elif _FLOAT.fullmatch(word):
        if math.isfinite(float(word)):
            return float(word)
    elif _ODD_NUMBER.fullmatch(word):
        raise ValueError(
            f"YAML parsers read {shortened(word, 60)} in different ways; "
            "write a plain decimal number, or put it in quotes"
        )
    elif not _NOT_FINITE.fullmatch(word):
        return None
    raise ValueError(f"JSON cannot hold {shortened(word, 60)}; if it is text, put it in quotes")
