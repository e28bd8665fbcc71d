"""Passwords and tokens inside URLs, which `export` masks and `apply` must then not erase."""

import re

_MASK = "***"
# Over HTTP a token often stands in for the user's name. Over SSH a bare name is no secret.
_USER = re.compile(r"(?i)(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/\s:@]*+:))[^/\s]*(?=@)")
_SECRET_WORDS = "token|key|secret|password|passwd|pass|pwd|auth|jwt|signature|sig|credentials?"
_PARAMETER = re.compile(rf"(?i)([?&][-.\w]{{0,40}}?(?:{_SECRET_WORDS})=)[^&#\s]+")
_QUERY = re.compile(r"\?([^#\s]*+)")


def masked(text: str) -> str:
    if "://" not in text:
        return text
    return _PARAMETER.sub(rf"\1{_MASK}", _USER.sub(_MASK, text))


def unmasked(given: str, stored: object) -> str:
    """The stored text if `given` is its masked form; otherwise `given`, without its masks."""
    if isinstance(stored, str) and masked(stored) == given:
        return stored
    if "://" not in given or _MASK not in given:
        return given
    return _QUERY.sub(_without_masks, given.replace(f"://{_MASK}@", "://"))


def _without_masks(query: re.Match[str]) -> str:
    kept = [each for each in query[1].split("&") if not each.endswith(f"={_MASK}")]
    return f"?{'&'.join(kept)}" if kept else ""
