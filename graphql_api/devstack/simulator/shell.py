"""Splits a shell script into commands and their words.

`shlex` will not do: it forgets the quotes that decide whether a variable is expanded.
"""

import re
from collections.abc import Iterator, Mapping

_VARIABLE = r"\$(?:[A-Za-z_][A-Za-z0-9_]*|\{[A-Za-z_][A-Za-z0-9_]*\})"
_PLAIN_DOLLAR = r"\$(?![\w{(@*#?$!-])"
_PART = re.compile(
    rf"""
      '(?P<single_quoted>[^']*)'
    | "(?P<double_quoted>(?:\\.|{_VARIABLE}|{_PLAIN_DOLLAR}|[^"\\$`])*+)"
    | \\\n
    | \\(?P<escaped>.)
    | (?P<variable>{_VARIABLE})
    | (?P<bare>{_PLAIN_DOLLAR}|[^ \t\n'"\\$`;&|<>()]+)
    """,
    re.VERBOSE | re.DOTALL,
)
_TOKEN = re.compile(
    rf"(?:[ \t]|\\\n)+ | \#[^\n]* | (?P<end>[;\n]|&&) | (?P<word>(?:{_PART.pattern})++)",
    re.VERBOSE | re.DOTALL,
)
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(rf'\\\n|\\(?P<escaped>[$`"\\])|(?P<variable>{_VARIABLE})')


class NotUnderstood(Exception):
    """The script goes on with something that is not simulated, such as a pipe."""


def commands(script: str, environment: Mapping[str, str]) -> Iterator[list[str]]:
    """Yield each command in turn, so that those before a `NotUnderstood` still run.

    `&&` is read as `;`, because no simulated command can fail.
    """
    words: list[str] = []
    position = 0
    while position < len(script):
        token = _TOKEN.match(script, position)
        if token is None:
            raise NotUnderstood
        position = token.end()
        if token["word"]:
            words += _fields(token["word"], environment)
        elif token["end"] and words:
            yield words
            words = []
    if words:
        yield words


def _fields(word: str, environment: Mapping[str, str]) -> list[str]:
    """What a word expands to. An unquoted variable may give several fields, or none."""

    def value(match: re.Match[str]) -> str:
        variable = match["variable"]
        return environment.get(variable.strip("${}"), "") if variable else match["escaped"] or ""

    # None is a field that nothing has begun; "" is one that empty quotes have.
    fields: list[str | None] = [None]
    for part in _PART.finditer(word):
        if part["variable"]:
            first, *others = re.split(r"[ \t\n]+", value(part))
            if first:
                fields[-1] = (fields[-1] or "") + first
            fields += [other or None for other in others]
        elif part["double_quoted"] is not None:
            text = _SPECIAL_IN_DOUBLE_QUOTES.sub(value, part["double_quoted"])
            fields[-1] = (fields[-1] or "") + text
        elif part.lastgroup:
            fields[-1] = (fields[-1] or "") + part[part.lastgroup]
    return [field for field in fields if field is not None]
