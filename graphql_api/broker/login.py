"""One authenticated connection, from its wait for a UAI to the reason for its end."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from functools import partial

import asyncssh

from graphql_api.app.broker_settings import BrokerSettings
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import MoorageError, Unavailable
from graphql_api.base.signals import Signal
from graphql_api.broker import wording
from graphql_api.broker.dialer import Dialer, Unreachable
from graphql_api.broker.moorage import LoginState, Moorage, Target, patiently
from graphql_api.broker.sessions import Session
from graphql_api.broker.uai import Uai
from graphql_api.broker.wires import Wire

_POLL_SECONDS = 0.25
_CHECK_SECONDS = 2
_UNREACHABLE_SECONDS = 30
_FAREWELL_SECONDS = 1
_LOGOUT_SECONDS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visitor:
    """Somebody who has proved a key. `name` is as typed, so it may end in +GROUP."""

    name: str
    public_key: str
    address: str


class Login:
    def __init__(
        self,
        client: asyncssh.SSHServerConnection,
        visitor: Visitor,
        *,
        moorage: Moorage,
        dialer: Dialer,
        settings: BrokerSettings,
    ) -> None:
        self.uai = Uai(self._connect)
        self._id = secrets.token_hex(16)
        self._client = client
        self._visitor = visitor
        self._moorage = moorage
        self._dialer = dialer
        self._settings = settings
        self._tasks: set[asyncio.Task[object]] = set()
        self._sessions: set[Session] = set()
        self._news = Signal()
        self._state: LoginState | None = None
        self._answered_at = time.monotonic()
        self._waits_because: str | None = None
        self._is_warned = False
        self._ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        self._spawn(self._keep_lease())
        self._spawn(self._keep_deadline())
        self._spawn(self.uai.connection())
        reason = await asyncio.shield(self._ending)
        self._log("logout", reason=reason)
        await asyncio.gather(self._see_off(reason), self._log_out())

    def end(self, reason: str) -> None:
        """The first reason counts. Nothing reaches the UAI from this moment on."""
        if not self._ending.done():
            self._ending.set_result(reason)
            for session in self._sessions:
                session.fail(reason)
            self.uai.close(reason)
            for task in self._tasks:
                task.cancel()

    def attend(self, session: Session) -> None:
        if self._ending.done():
            session.fail(self._ending.result())
            return
        if self._waits_because:
            session.say_why_it_waits(self._waits_because)
        if self._is_warned:
            self._warn(session)
        self._sessions.add(session)
        self._spawn(session.relay()).add_done_callback(lambda _: self._sessions.discard(session))

    async def check(self) -> None:
        """Ask at once whether the login must end, and if so end it with Moorage's reason."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CHECK_SECONDS):
                await self._renew()

    def _spawn(self, work: Coroutine[object, object, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            if isinstance(error, MoorageError):
                self.end(str(error))
            else:
                log.error("a login failed", exc_info=error)
                self.end(wording.BROKEN)

    async def _keep_lease(self) -> None:
        who = self._visitor
        opening = partial(self._moorage.open, self._id, who.name, who.public_key, who.address)
        self._learn(state := await patiently(opening, self._wait_because))
        self._log("login", group=state.group)
        while not self._ending.done():
            is_ready = self._state and self._state.target
            interval = self._settings.broker_renew_seconds if is_ready else _POLL_SECONDS
            # All logins wake together, and so share one request.
            await asyncio.sleep(interval - time.monotonic() % interval)
            await self._renew()

    async def _renew(self) -> None:
        try:
            self._learn(await self._moorage.renew(self._id))
        except Unavailable:
            if time.monotonic() - self._answered_at > self._settings.broker_outage_seconds:
                self.end("Moorage has not answered for too long to tell if you may stay.")

    def _learn(self, state: LoginState) -> None:
        if state.ended:
            self.end(state.ended)
        elif state.waiting:
            self._wait_because(f"Waiting for your UAI. {state.waiting}")
        elif self._state and self._state.waiting:
            self._waits_because = None
        self._state, self._answered_at = state, time.monotonic()
        self._news.fire()

    def _wait_because(self, text: str) -> None:
        if text != self._waits_because:
            self._waits_because = text
            for session in self._sessions:
                session.say_why_it_waits(text)

    async def _keep_deadline(self) -> None:
        """By the broker's own clock, so that it holds while Moorage is away."""
        # Until a pod has run, each new attempt moves the deadline.
        while not (self._state and self._state.target and (hard_at := self._state.hard_at)):
            await self._news.next().wait()
        if warning_at := self._state.warning_at:
            await asyncio.sleep((warning_at - utc_now()).total_seconds())
            self._is_warned = True
            for session in self._sessions:
                self._warn(session)
        await asyncio.sleep((hard_at - utc_now()).total_seconds())
        self.end(wording.TIMED_OUT)

    def _warn(self, session: Session) -> None:
        if self._state and self._state.hard_at:
            session.warn(wording.hard_timeout_warning(self._state.hard_at, utc_now()))

    async def _connect(self, agent: str | None) -> asyncssh.SSHClientConnection:
        patience = self._settings.broker_wait_seconds
        try:
            async with asyncio.timeout(patience):
                connection = await self._dial_until_it_answers(agent)
        except TimeoutError:
            why = self._waits_because or ""
            raise MoorageError(f"Gave up after {patience:g} s. {why}".strip()) from None
        self._waits_because = None
        Wire.couple(self._client, connection)
        self._spawn(self._end_with(connection))
        return connection

    async def _dial_until_it_answers(self, agent: str | None) -> asyncssh.SSHClientConnection:
        target, since = None, 0.0
        while True:
            if (newest := await self._target()) != target:
                target, since = newest, time.monotonic()
            try:
                return await self._dialer.dial(newest, self._certify, agent)
            except Unreachable as error:
                if (waited := time.monotonic() - since) > _UNREACHABLE_SECONDS:
                    raise MoorageError(f"The broker cannot reach your UAI: {error}.") from error
                if waited > 1:
                    self._wait_because("Waiting for your UAI's sshd to answer.")
            await asyncio.sleep(_POLL_SECONDS * 2)
            await self._renew()

    async def _target(self) -> Target:
        while not (self._state and self._state.target):
            await self._news.next().wait()
        return self._state.target

    async def _certify(self, public_key: str) -> str:
        signing = partial(self._moorage.sign, self._id, public_key)
        return await patiently(signing, self._wait_because)

    async def _end_with(self, connection: asyncssh.SSHClientConnection) -> None:
        await connection.wait_closed()
        await self.check()
        self.end(wording.LOST)

    async def _see_off(self, reason: str) -> None:
        """A client that is disconnected drops what it has not yet shown, so let it go first."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._client.wait_closed(), _FAREWELL_SECONDS)
        self._client.disconnect(asyncssh.DISC_BY_APPLICATION, wording.sentence(reason))

    async def _log_out(self) -> None:
        """If this fails, the lease runs out by itself."""
        with contextlib.suppress(TimeoutError, MoorageError):
            await asyncio.wait_for(self._moorage.close(self._id), _LOGOUT_SECONDS)

    def _log(self, event: str, **facts: object) -> None:
        uai = self._state.uai if self._state else None
        who = {"login": self._id, "user": self._visitor.name, "client": self._visitor.address}
        log.info(event, extra={"facts": who | {"uai": uai, **facts}})
