"""Reads the log of one pod as it grows, through any number of broken connections."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable

from graphql_api.base.documents import Document
from graphql_api.base.errors import MoorageError
from graphql_api.base.log_limits import LONGEST_TAIL, MOST_LOG_BYTES, SAVED_LOG_LINES
from graphql_api.client.api import JOB_LOG_PATH, ApiError, Client
from graphql_api.client.log_cursor import LogCursor
from graphql_api.client.patience import despite_outages

_LOG = """query($id: ID!, $pod: String, $tail: Int!) {
  workload(id: $id) { logs(pod: $pod, tail: $tail) } }"""
_PAUSE_SECONDS = 1
_REPLAY_SECONDS = 5


async def read_log(api: Client, workload_id: str, pod: str | None, tail: int | None) -> str | None:
    """None if there is none, or it cannot be read now."""
    lines = LONGEST_TAIL if tail is None else tail
    workload = await api.field(_LOG, id=workload_id, pod=pod, tail=lines)
    return workload["logs"] if workload else None


def may_be_cut(log: str) -> bool:
    """Whether it is just as long as the server returns or keeps."""
    lines = log.removesuffix("\n").count("\n") + 1
    return lines in (SAVED_LOG_LINES, LONGEST_TAIL) or len(log.encode()) >= MOST_LOG_BYTES


class LogReader:
    def __init__(
        self,
        api: Client,
        workload: Document,
        show: Callable[[str], None],
        *,
        replica: int,
        tail: int | None,
    ) -> None:
        """It stays with the attempt that `workload` is in. `tail` limits what is there already."""
        self.attempt: int = workload["attempts"]
        self.cursor = LogCursor()
        self._api = api
        self._id = workload["id"]
        self._pod = workload["pods"][replica]["name"]
        self._show = show
        self._tail = tail
        self._route = JOB_LOG_PATH.format(namespace=workload["namespace"], id=self._id)
        self._query = {"follow": "true", "errorLine": "false"}
        if tail is not None:
            self._query["tailLines"] = str(LONGEST_TAIL)  # As much as its first poll has seen.
        # The route serves a job's first pod to its group's members. All else is polled.
        self._can_stream = workload["kind"] == "JOB" and replica == 0
        self._is_streaming = False
        self._chunks = 0

    async def run(self) -> None:
        """Until it is cancelled. Whoever follows the workload reports what lasts of any error."""
        while True:
            with contextlib.suppress(MoorageError):
                if self._tail is not None or not self._can_stream:
                    await self._poll()
                if self._can_stream:
                    await self._stream()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def drain(self) -> None:
        """Waits while the stream still brings something: it has more than the saved log."""
        quiet_since, chunks = time.monotonic(), self._chunks
        while self._is_streaming and time.monotonic() - quiet_since < _PAUSE_SECONDS:
            await asyncio.sleep(0.02)
            if chunks != self._chunks:
                quiet_since, chunks = time.monotonic(), self._chunks

    async def read_rest(self) -> None:
        await despite_outages(self._poll)

    async def _poll(self) -> None:
        text = await read_log(self._api, self._id, self._pod, None) or ""
        if self._tail is None and not self.cursor.shown:
            self.cursor.has_gap |= may_be_cut(text)
        self.cursor.rewind()
        new = self.cursor.feed(text) + self.cursor.flush()
        if self._tail is not None:
            lines = re.findall(r"[^\n]*\n|[^\n]+", new)
            new, self._tail = "".join(lines[max(0, len(lines) - self._tail) :]), None
        self._show(new)

    async def _stream(self) -> None:
        chunks = self._api.stream_text(self._route, **self._query)
        caught_up_at = time.monotonic() + _REPLAY_SECONDS
        self.cursor.rewind()
        self._is_streaming = True
        try:
            async with contextlib.aclosing(chunks):
                async for text in chunks:
                    is_late = time.monotonic() > caught_up_at
                    self._show(self.cursor.feed(text, has_caught_up=is_late))
                    self._chunks += 1
        except ApiError as error:
            self._can_stream = error.code not in ("NOT_AUTH", "LIMIT_EXCEEDED")
            raise
        finally:
            self._is_streaming = False
