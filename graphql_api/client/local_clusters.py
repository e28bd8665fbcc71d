"""How a running `moorage dev` is found from any folder.

It keeps a lock on its notice. The notice of one that was killed is so known to be stale, and its
token never goes to whatever listens on that port next.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from graphql_api.base.files import write_private
from graphql_api.client import home

_FOLDER = "running"


@dataclass(frozen=True)
class LocalCluster:
    url: str
    token: str = field(repr=False)
    state: str
    since: float
    # What `moorage run` prefers there, by the fields of a launch.
    defaults: dict[str, str] = field(default_factory=dict)


@contextlib.contextmanager
def announced(cluster: LocalCluster) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        with home.writing_to(_FOLDER) as folder:
            for stale in [path for path in folder.glob("*.json") if not _is_held(path)]:
                stale.unlink(missing_ok=True)
            # It gets its name only once it is locked, or another start would clear it away.
            draft = folder / f"{os.getpid()}-{cluster.since}.draft"
            write_private(draft, json.dumps(asdict(cluster)))
            fcntl.flock(held.enter_context(draft.open("r+")), fcntl.LOCK_EX)
            held.callback(draft.replace(draft.with_suffix(".json")).unlink, missing_ok=True)
        yield


def running() -> list[LocalCluster]:
    found = []
    for path in filter(_is_held, home.records_in(_FOLDER)):
        with contextlib.suppress(OSError, ValueError, TypeError):
            found.append(LocalCluster(**json.loads(path.read_bytes())))
    return found


def _is_held(path: Path) -> bool:
    try:
        with path.open() as notice:
            fcntl.flock(notice, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
