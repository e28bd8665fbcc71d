"""Saved sign-ins: a private file for each server, which names the server that it is for."""

import asyncio
import contextlib
import fcntl
import json
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from graphql_api.base.files import write_private
from graphql_api.base.names import digest
from graphql_api.client import home

_FOLDER = "logins"
_LOCK_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class Login:
    url: str
    # Kept from the sign-in, so that the server cannot send the refresh token elsewhere later.
    issuer: str
    client_id: str
    since: float
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    renew_at: float = 0


def saved() -> list[Login]:
    return [*filter(None, map(_read, home.records_in(_FOLDER)))]


def find(url: str) -> Login | None:
    return _read(_path(url))


def save(login: Login) -> None:
    with home.writing_to(_FOLDER):
        write_private(_path(login.url), json.dumps(asdict(login), indent=2))


def forget(url: str) -> None:
    with home.writing_to(_FOLDER):
        _path(url).unlink(missing_ok=True)


@contextlib.asynccontextmanager
async def locked(url: str) -> AsyncIterator[None]:
    """A realm may let each refresh token be used once, so commands renew it in turn."""
    with home.writing_to(_FOLDER):
        lock = _path(url).with_suffix(".lock").open("w")
    with lock:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(_LOCK_SECONDS)
        yield


def _path(url: str) -> Path:
    return home.folder(_FOLDER) / f"{digest(url, length=32)}.json"


def _read(path: Path) -> Login | None:
    """A damaged file counts as no sign-in, which the next `moorage login` mends."""
    try:
        login = Login(**json.loads(path.read_bytes()))
        return login if _path(login.url) == path else None
    except (OSError, ValueError, TypeError):
        return None
