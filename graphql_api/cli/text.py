"""Users' text stays text: on a terminal, and in a spreadsheet."""

import re

_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
# These separate lines, or reorder what follows them.
_LAYOUT = "\u2028\u2029\u202a-\u202e\u2066-\u2069"
_NOT_TEXT = re.compile(f"[{_CONTROLS}{_LAYOUT}\r]")
_NOT_LOG = re.compile(
    f"(?P<harmless>\x1b\\[[0-9;]*[mK])|(?P<motion>\x1b\\[[0-?]*[@-~])|[{_CONTROLS}]"
)
_FORMULA = re.compile(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r\n]")


def lines(text: str) -> str:
    """With each control character spelt out, except line ends and tabs."""
    return _NOT_TEXT.sub(_spelt_out, text)


def one_line(text: str) -> str:
    return lines(re.sub(r"\s*[\t\r\n]\s*", " ", text.strip("\r\n")))


def log_text(text: str) -> str:
    """It keeps its colours and progress bars, but cannot leave its line or command the terminal."""
    return _NOT_LOG.sub(lambda m: m["harmless"] or ("" if m["motion"] else _spelt_out(m)), text)


def csv_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA.match(value)) + one_line(value)


def _spelt_out(character: re.Match[str]) -> str:
    return character[0].encode("unicode_escape").decode()
