"""The least HTTP client. A library's own time would count on both sides, and flatter the ratio."""

import re
import socket
import time

import orjson

from benchmarks.admin_pages.pages import Page
from graphql_api.devstack.ports import LOOPBACK

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def encode(page: Page, path: str, token: str | None = None) -> bytes:
    body = orjson.dumps({"query": page.query, "variables": page.variables})
    lines = [
        f"POST {path} HTTP/1.1",
        f"Host: {LOOPBACK}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
        *([f"Authorization: Bearer {token}"] if token else []),
    ]
    return "\r\n".join([*lines, "", ""]).encode() + body


class Connection:
    def __init__(self, port: int, timeout: float = 30) -> None:
        self._socket = socket.create_connection((LOOPBACK, port), timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def exchange(self, request: bytes) -> tuple[bytes, float]:
        """The answer's body, and the seconds until its last byte."""
        started = time.perf_counter()
        self._socket.sendall(request)
        received = self._receive()
        while b"\r\n\r\n" not in received:
            received += self._receive()
        head, _, body = received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        assert length, head
        while len(body) < int(length[1]):
            body += self._receive()
        return body, time.perf_counter() - started

    def _receive(self) -> bytes:
        if chunk := self._socket.recv(1 << 16):
            return chunk
        raise ConnectionError("The server closed the connection.")
