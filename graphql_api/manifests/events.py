"""YAML and JSON as one stream of events, each with its line."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import yaml

from graphql_api.base.errors import BadInput
from graphql_api.base.names import shortened


class Sign(Enum):
    DOCUMENT = auto()
    MAPPING = auto()
    LIST = auto()
    END = auto()
    PLAIN = auto()
    QUOTED = auto()
    ALIAS = auto()


# What it is, its line, its text, and the anchor that it sets.
Event = tuple[Sign, int, str, str | None]

_SIGNS: dict[type, Sign] = {
    yaml.DocumentStartEvent: Sign.DOCUMENT,
    yaml.MappingStartEvent: Sign.MAPPING,
    yaml.SequenceStartEvent: Sign.LIST,
    yaml.MappingEndEvent: Sign.END,
    yaml.SequenceEndEvent: Sign.END,
    yaml.ScalarEvent: Sign.PLAIN,
    yaml.AliasEvent: Sign.ALIAS,
}
_TEXT_TAG = "tag:yaml.org,2002:str"
_JSON_SIGNS = {"{": Sign.MAPPING, "[": Sign.LIST, "}": Sign.END, "]": Sign.END}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{}\s,:"]++')
_JSON_GAP = re.compile(r"[ \t\n\ufeff]*+")
_BROKEN = re.compile("[\0\ud800-\udfff]")


def fault_at(line: int, problem: str) -> BadInput:
    return BadInput("text", f"line {line}: {problem}")


def events_of(text: str) -> Iterator[Event]:
    # Files that were joined with `cat` each bring their byte-order mark.
    text = re.sub("(?m)^\ufeff", "", re.sub("\r\n?", "\n", text))
    _check_characters(text, 1)
    return _json_events(text) if _is_json(text) else _yaml_events(text)


def _check_characters(text: str, line: int, *, spans_lines: bool = True) -> str:
    if found := _BROKEN.search(text):
        line += text.count("\n", 0, found.start()) if spans_lines else 0
        raise fault_at(line, "has a NUL or a broken Unicode character; remove it")
    return text


def _is_json(text: str) -> bool:
    """YAML is only nearly a superset: it has no surrogate pairs, and limits a key's length."""

    def refuse(_constant: str) -> None:
        raise fault_at(line_of_constant(), "JSON cannot hold NaN or Infinity")

    def line_of_constant() -> int:
        words = ("NaN", "Infinity", "-Infinity")
        return next(e[1] for e in _json_events(text) if e[0] is Sign.PLAIN and e[2] in words)

    # Only the syntax counts here, so nothing is kept.
    decoder = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_constant=refuse)
    position = 0
    while gap := _JSON_GAP.match(text, position):
        if not text.startswith(("{", "["), gap.end()):
            return gap.end() == len(text)
        try:
            _, position = decoder.raw_decode(text, gap.end())
        except ValueError:
            break
        except RecursionError:
            return True  # Its events pass the limit on depth before they reach what is unchecked.
    return False


def _json_events(text: str) -> Iterator[Event]:
    line, depth = 1, 0
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif sign := _JSON_SIGNS.get(token):
            if depth == 0:
                yield Sign.DOCUMENT, line, "", None
            depth += -1 if sign is Sign.END else 1
            yield sign, line, "", None
        elif token[0] == '"':
            value = _check_characters(json.loads(token), line, spans_lines=False)
            yield Sign.QUOTED, line, value, None
        elif depth:
            yield Sign.PLAIN, line, token, None


def _yaml_events(text: str) -> Iterator[Event]:
    events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
    try:
        for event in events:
            sign, line = _SIGNS.get(type(event)), event.start_mark.line + 1
            if sign in (Sign.PLAIN, Sign.MAPPING, Sign.LIST) and event.tag not in (None, _TEXT_TAG):
                raise fault_at(line, f"the tag {shortened(event.tag, 60)!r} is not read; remove it")
            if sign is Sign.PLAIN and (event.style or event.tag):
                value = _check_characters(event.value, line, spans_lines=False)
                yield Sign.QUOTED, line, value, event.anchor
            elif sign is Sign.PLAIN:
                yield sign, line, event.value, event.anchor
            elif sign:
                yield sign, line, "", getattr(event, "anchor", None)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context}, from line {start})" if start != line else ""
        if error.problem_mark and "cannot start any token" in str(error.problem):
            found = text[error.problem_mark.index :][:1]
            context = "; indent with spaces, not tabs" if found == "\t" else f": {found!r}"
        raise fault_at(line, f"is not YAML or JSON: {error.problem}{context}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise fault_at(line, f"is not YAML or JSON: {error.reason}") from None
    except UnicodeDecodeError:
        raise BadInput("text", "has a tag with a broken Unicode character; remove it") from None
