"""Follows a workload to its end: each change of it, and the log of each attempt."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Protocol

from graphql_api.base.documents import Document
from graphql_api.base.errors import MoorageError
from graphql_api.client.api import Client
from graphql_api.client.log_reader import LogReader
from graphql_api.client.patience import despite_outages
from graphql_api.client.workloads import WORKLOAD, has_ended, read_workload

_CHANGES = f"subscription($id: ID!) {{ workload(id: $id) {WORKLOAD} }}"
_PAUSE_SECONDS = 1


class Audience(Protocol):
    def on_change(self, workload: Document) -> None:
        """It may be told the same state twice."""

    def on_log(self, text: str) -> None: ...

    def on_gap_in_log(self) -> None: ...

    def on_outage(self, error: MoorageError) -> None: ...


async def follow(
    api: Client, workload_id: str, audience: Audience, *, replica: int = 0, tail: int | None = None
) -> Document:
    """The workload as it ended."""
    logs = _Logs(api, audience, replica, tail)
    versions = _versions(api, workload_id, audience.on_outage)
    try:
        async with asyncio.TaskGroup() as tasks, contextlib.aclosing(versions):
            async for workload in versions:
                await logs.before_telling(workload)
                audience.on_change(workload)
                logs.after_telling(workload, tasks)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return workload


async def _versions(
    api: Client, workload_id: str, on_outage: Callable[[MoorageError], None]
) -> AsyncGenerator[Document, None]:
    while True:
        workload = await despite_outages(partial(read_workload, api, workload_id), on_outage)
        yield workload
        if has_ended(workload):
            return
        # If what ends the subscription lasts, the next read reports it.
        with contextlib.suppress(MoorageError):
            async with contextlib.aclosing(api.subscribe(_CHANGES, id=workload_id)) as changes:
                async for workload in changes:
                    yield workload
                    if has_ended(workload):
                        return
        await asyncio.sleep(_PAUSE_SECONDS)


class _Logs:
    """Keeps each attempt's log between the news of its start and the news of its end."""

    def __init__(self, api: Client, audience: Audience, replica: int, tail: int | None) -> None:
        self._audience = audience
        self._replica = replica
        self._new_reader = partial(LogReader, api, show=audience.on_log, replica=replica)
        self._tail = tail
        self._reading: tuple[LogReader, asyncio.Task[None]] | None = None
        self._last_attempt = 0

    async def before_telling(self, workload: Document) -> None:
        if self._reading:
            reader, task = self._reading
            is_over = has_ended(workload) or workload["phase"] == "QUEUED"
            if is_over or workload["attempts"] != reader.attempt:
                await reader.drain()
                task.cancel()
                self._reading = None
                await self._read_rest(reader)
        if has_ended(workload) and (unseen := self._unread(workload)):
            await self._read_rest(unseen)

    def after_telling(self, workload: Document, tasks: asyncio.TaskGroup) -> None:
        if workload["phase"] in ("RUNNING", "STOPPING") and (reader := self._unread(workload)):
            self._reading = (reader, tasks.create_task(reader.run()))
        self._tail = None  # What is written from now on is shown whole.

    def _unread(self, workload: Document) -> LogReader | None:
        if workload["attempts"] == self._last_attempt or len(workload["pods"]) <= self._replica:
            return None
        self._last_attempt = workload["attempts"]
        return self._new_reader(workload, tail=self._tail)

    async def _read_rest(self, reader: LogReader) -> None:
        await reader.read_rest()
        if reader.cursor.has_gap:
            self._audience.on_gap_in_log()
