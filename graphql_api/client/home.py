"""The user's private folder, where sign-ins are kept and local clusters make themselves known."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from graphql_api.base.errors import BadInput


def folder(name: str) -> Path:
    config = os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()
    return Path(config, "moorage", name)


def records_in(name: str) -> list[Path]:
    """None without a readable home, which a script that is given its token does not need."""
    try:
        return [*folder(name).glob("*.json")]
    except (OSError, RuntimeError):
        return []


@contextlib.contextmanager
def writing_to(name: str) -> Iterator[Path]:
    path = folder(name)
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield path
    except OSError as error:
        problem = f"cannot be written to: {error.strerror}; set XDG_CONFIG_HOME to another folder"
        raise BadInput(str(path), problem) from None
