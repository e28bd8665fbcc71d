"""Free loopback ports, the same ones at each start where possible.

Addresses outlive a restart: a token names its issuer's port, and a kubeconfig its server's.
"""

import asyncio
import json
import random
import socket
from pathlib import Path

from graphql_api.base.files import write_private
from graphql_api.devstack.errors import StackError

LOOPBACK = "127.0.0.1"

# Below the range that Linux gives to outgoing connections, one of which could otherwise take a
# port between our choosing it and a program's listening on it.
_CANDIDATES = range(20000, 32768)


async def is_listening(address: str, port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(address, port)
    except OSError:
        return False
    writer.close()
    return True


class Ports:
    """Holds the ports that it hands out against other stacks, until it is closed."""

    def __init__(self, record: Path) -> None:
        self._record = record
        self._chosen: dict[str, int] = json.loads(record.read_text()) if record.exists() else {}
        self._claims: list[socket.socket] = []

    def choose(self, name: str, *, preferred: int | None = None) -> int:
        candidates = [preferred, self._chosen.get(name), *random.sample(_CANDIDATES, 200)]
        port = next((port for port in candidates if port and self._claim(port)), None)
        if port is None:
            raise StackError(f"Found no free port for {name} on {LOOPBACK}.")
        self._chosen[name] = port
        write_private(self._record, json.dumps(self._chosen, indent=2))
        return port

    def require(self, port: int) -> int:
        if not self._claim(port):
            raise StackError(
                f"Port {port} is taken, or not open to this user. Choose another with --port, "
                "or leave that out to get a free one."
            )
        return port

    def close(self) -> None:
        while self._claims:
            self._claims.pop().close()

    def _claim(self, port: int) -> bool:
        # A port looks free until its program has started. An abstract socket named after it tells
        # other stacks that it is spoken for, and vanishes with this process.
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0moorage-port-{port}")
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            claim.close()
            return False
        self._claims.append(claim)
        return True
