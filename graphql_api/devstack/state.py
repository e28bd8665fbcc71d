"""The folder where a local cluster keeps all that outlives a restart."""

import fcntl
import json
import os
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from graphql_api.base.files import write_private
from graphql_api.devstack.errors import StackError


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.env_file = self.path / "env"
        self.logs = self.path / "logs"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other stacks out. An env file exists only while the stack that wrote it runs."""
        try:
            self._create()
            lock = (self.path / "lock").open("a+")
        except OSError as error:
            raise StackError(
                f"Cannot use {self.path} as the state folder: {error.strerror}."
            ) from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise StackError(
                    f"{self.path} is in use by another local cluster (process {lock.read()}). "
                    "Stop that one, or choose another folder with --state."
                ) from None
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
            self.env_file.unlink(missing_ok=True)
            try:
                yield
            finally:
                self.env_file.unlink(missing_ok=True)

    def folder(self, name: str) -> Path:
        path = self.path / name
        path.mkdir(mode=0o700, exist_ok=True)
        return path

    def secret(self, name: str) -> str:
        """A random password, the same at every start."""
        path = self.path / "secrets.json"
        known: dict[str, str] = json.loads(path.read_text()) if path.exists() else {}
        if name not in known:
            known[name] = secrets.token_hex(16)
            write_private(path, json.dumps(known, indent=2))
        return known[name]

    def write_env(self, env: Mapping[str, str]) -> None:
        lines = (f"export {key}={shlex.quote(value)}\n" for key, value in env.items())
        write_private(self.env_file, "".join(lines))

    def _create(self) -> None:
        if not self.path.exists():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # It holds passwords, and is often made inside someone's repository.
            (self.path / ".gitignore").write_text("*\n")
