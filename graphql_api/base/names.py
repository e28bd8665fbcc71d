"""What Kubernetes accepts as a name, and how to make one from text that it does not."""

import hashlib
import re
import secrets
from dataclasses import dataclass

from graphql_api.base.errors import BadInput

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_PREFIX = rf"(?=[^/]{{1,253}}/){_SUBDOMAIN}/"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
ID_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


@dataclass(frozen=True)
class NameRule:
    pattern: str
    longest: int
    advice: str

    def allows(self, name: object) -> bool:
        fits = isinstance(name, str) and len(name) <= self.longest
        return fits and re.fullmatch(self.pattern, str(name)) is not None

    def check(self, field: str, name: object) -> str:
        if not self.allows(name):
            raise BadInput(
                field,
                f"{shortened(repr(name), 80)} is not valid; "
                f"use at most {self.longest} {self.advice}",
            )
        return str(name)


_ENDS = "starting and ending with a letter or digit"
DNS_LABEL = NameRule(_LABEL, 63, f"lower-case letters, digits and '-', {_ENDS}")
DNS_NAME = NameRule(_SUBDOMAIN, 253, f"lower-case letters, digits, '-' and '.', {_ENDS}")
LABEL_KEY = NameRule(
    rf"(?:{_PREFIX})?{_WORD}", 317, "characters, like 'disk' or 'example.com/disk'"
)
LABEL_VALUE = NameRule(rf"(?:{_WORD})?", 63, f"letters, digits, '-', '_' and '.', {_ENDS}")
EXTENDED_RESOURCE = NameRule(rf"{_PREFIX}{_WORD}", 317, "characters, like 'nvidia.com/gpu'")
VARIABLE = NameRule(
    r"[A-Za-z_][-A-Za-z0-9_.]*", 253, "letters, digits, '_', '-' and '.', starting with a letter"
)


def check_text(field: str, text: str, longest: int) -> str:
    """Refuse free text that a store would choke on."""
    # Keycloak counts as Java does, where an emoji is two.
    length = len(text.encode("utf-16-le", "surrogatepass")) // 2
    if length > longest:
        raise BadInput(field, f"has {length} characters; use at most {longest}")
    if not is_storable(text):
        raise BadInput(field, "has a NUL or a broken Unicode character; remove it")
    return text


def is_storable(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


def is_numeral(text: str, most_digits: int) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= most_digits


def is_uuid(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def digest(*parts: str, length: int = 10) -> str:
    """A short, stable stand-in for text that cannot be part of a name."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:length]


def as_label(text: str) -> str:
    """`text` itself if it is a DNS label; else a readable one that no other text gives."""
    if DNS_LABEL.allows(text):
        return text
    readable = re.sub("[^a-z0-9]+", "-", text.lower())[:52].strip("-")
    return f"{readable}-{digest(text)}".lstrip("-")


def new_id(length: int = 12) -> str:
    """A random id that is valid in any name, and spells no word."""
    base = len(ID_ALPHABET)
    number = secrets.randbelow(base**length)
    return "".join(ID_ALPHABET[number // base**place % base] for place in range(length))


def escaped_as_jupyterhub(text: str) -> str:
    """Each byte outside a-z and 0-9 becomes '-' and its hex code."""
    return re.sub(rb"[^a-z0-9]", lambda byte: b"-%02x" % byte[0][0], text.encode()).decode()


def literal(text: str) -> str:
    """For a command or a variable: the kubelet expands $(VAR), and turns $$ into $."""
    return text.replace("$", "$$")
