"""Runs one container's process, and sees to it that nothing of it is left.

It reads a `Launch`, as one line of JSON. SIGTERM is passed on. The end of its input, which also
comes when the simulator is killed, kills the container. It is run by its path, and imports only
the standard library, to start quickly.
"""

import contextlib
import ctypes
import json
import os
import pwd
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, TypedDict

ROOT = "\0"
"""In a command or a variable, stands for the container's folder. No real one can hold it."""

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


class Launch(TypedDict):
    command: list[str]
    variables: dict[str, str]
    files: dict[str, str]
    """Their texts, by their paths in the container."""


def _unpack(files: dict[str, str], root: Path, user: pwd.struct_passwd | None) -> None:
    for path, text in files.items():
        file = root / os.path.normpath(f"/{path}").lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    if user:
        for each in (*root.rglob("*"), root):
            os.chown(each, user.pw_uid, user.pw_gid)


def _start(launch: Launch, root: Path, user: pwd.struct_passwd | None) -> subprocess.Popen[bytes]:
    ids: dict[str, Any] = {}
    if user:
        ids = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    return subprocess.Popen(
        [word.replace(ROOT, str(root)) for word in launch["command"]],
        env={name: value.replace(ROOT, str(root)) for name, value in launch["variables"].items()},
        cwd=root,
        stdin=subprocess.DEVNULL,
        preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        **ids,
    )


def _wait_for(main: int) -> int:
    """Its exit code, as a runtime gives it. Orphans are reaped meanwhile."""

    def send(number: int, *_ignored: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(main, number)

    def kill_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        send(signal.SIGKILL)

    signal.signal(signal.SIGTERM, send)
    threading.Thread(target=kill_at_end_of_input, daemon=True).start()
    while True:
        pid, status = os.wait()
        if pid == main:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError):
            parent = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(name))
    return found


def _kill_the_rest() -> None:
    """Each generation becomes our children when the one above it dies."""
    while children := _children():
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def main() -> int:
    launch: Launch = json.loads(sys.stdin.buffer.readline())
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Neither the state folder nor root's TMPDIR need be open to that user.
    with tempfile.TemporaryDirectory(prefix="moorage-pod-", dir="/tmp" if user else None) as root:
        try:
            _unpack(launch["files"], Path(root), user)
            process = _start(launch, Path(root), user)
            return _wait_for(process.pid)
        finally:
            _kill_the_rest()


if __name__ == "__main__":
    sys.exit(main())
