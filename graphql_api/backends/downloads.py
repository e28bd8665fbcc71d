"""Large files that Moorage fetches once, checks by hash, and keeps in a cache."""

import fcntl
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from graphql_api.base.errors import MoorageError

_ATTEMPTS = 4
_RETRY_SECONDS = 0.5
_SILENCE_SECONDS = 60
_REPORT_SECONDS = 5

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


class DownloadFailed(MoorageError):
    def __init__(self, url: str, problem: str) -> None:
        super().__init__(f"Cannot download {url}: {problem}.")


class _Setback(Exception):
    """A failure that another attempt may get past."""


def cache_dir() -> Path:
    if chosen := os.environ.get("MOORAGE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root, and no other user can enter root's home.
        return Path("/var/cache/moorage")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moorage"


def download(url: str, sha256: str, target: Path) -> Path:
    """Make `target` the file with that hash. It appears whole or not at all."""
    if _has_hash(target, sha256):
        return target
    try:
        with exclusively(target):
            if not _has_hash(target, sha256):
                partial = target.with_name(f"{target.name}.part")
                _fetch_patiently(url, sha256, partial)
                partial.replace(target)
    except OSError as error:
        raise DownloadFailed(url, f"cannot write {target} ({error.strerror})") from error
    return target


@contextmanager
def exclusively(entry: Path) -> Iterator[None]:
    """Keep other processes from building this entry of the cache at the same time."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with entry.with_name(f"{entry.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _console.print(f"Waiting for another process that is preparing {entry.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fetch_patiently(url: str, sha256: str, partial: Path) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            _fetch_and_check(url, sha256, partial)
            return
        except (httpx.RequestError, _Setback) as error:
            if attempt == _ATTEMPTS:
                problem = str(error).rstrip(".") or type(error).__name__
                raise DownloadFailed(url, f"{problem}; check the network and run again") from error
            time.sleep(_RETRY_SECONDS * attempt)


def _fetch_and_check(url: str, sha256: str, partial: Path) -> None:
    resumed = _fetch(url, partial)
    if _has_hash(partial, sha256):
        return
    partial.unlink()
    if resumed:
        raise _Setback("the part kept from an earlier attempt was damaged")
    raise DownloadFailed(url, f"its SHA-256 is not the expected {sha256}")


def _fetch(url: str, partial: Path) -> bool:
    """Complete `partial`, and say whether it still holds bytes from an earlier attempt."""
    kept = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={kept}-"} if kept else {})
    with httpx.stream(
        "GET", url, headers=headers, follow_redirects=True, timeout=_SILENCE_SECONDS
    ) as response:
        status = response.status_code
        if kept and status == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True
        if response.is_server_error or status == httpx.codes.TOO_MANY_REQUESTS:
            raise _Setback(f"the server answered {status}")
        if not response.is_success:
            raise DownloadFailed(url, f"the server answered {status}")
        if status != httpx.codes.PARTIAL_CONTENT:
            kept = 0
        length = response.headers.get("Content-Length")
        total = kept + int(length) if length else None
        with partial.open("ab" if kept else "wb") as file, _progress(partial.stem, total) as show:
            for chunk in response.iter_raw():
                file.write(chunk)
                show(kept + response.num_bytes_downloaded)
    return kept > 0


@contextmanager
def _progress(name: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to tell the bytes so far: a bar on a terminal, else a line now and then."""
    if _console.is_terminal:
        label = TextColumn("Downloading {task.description}", markup=False)
        columns = (label, BarColumn(), DownloadColumn(), TransferSpeedColumn())
        with Progress(*columns, console=_console) as bar:
            task = bar.add_task(name, total=total)
            yield lambda done: bar.update(task, completed=done)
        return

    of_total = f" of {total / 1e6:.1f}" if total else ""
    due = 0.0

    def report(done: int) -> None:
        nonlocal due
        if time.monotonic() >= due or done == total:
            due = time.monotonic() + _REPORT_SECONDS
            _console.print(f"Downloading {name}: {done / 1e6:.1f}{of_total} MB")

    yield report


def _has_hash(path: Path, sha256: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except OSError:
        return False
