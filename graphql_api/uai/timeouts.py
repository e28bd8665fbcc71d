"""Runs on the leader: ends the UAIs whose time has come."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.freshness import Freshness
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Unavailable
from graphql_api.identity.ssh.logins import LEASE_SECONDS, Logins, Presence
from graphql_api.uai.model import End, Uai
from graphql_api.uai.register import Register
from graphql_api.workloads import store
from graphql_api.workloads.board import Board
from graphql_api.workloads.transitions import after_cancel

_LEASE = timedelta(seconds=LEASE_SECONDS)
# A longer pause between two looks means that the server, or its database, was away.
_LONGEST_PAUSE = _LEASE / 3


def due_end(
    uai: Uai, presence: Presence | None, *, now: datetime, awake_since: datetime, grace: timedelta
) -> End | None:
    """`presence` is None where the server cannot see the logins."""
    if uai.hard_at and uai.hard_at <= now:
        return uai.hard_end
    if presence is None or presence.open or not _is_past_soft(uai, now):
        return None
    # Brokers could renew no lease while the server was away.
    if presence.has_lapsed and now < awake_since + _LEASE:
        return None
    # A pod that has only just started gives its user the time to log in, or to come back.
    starts = (each.attempt.started_at for each in uai.replicas if each.attempt)
    first_starts = (each.status.started_at for each in uai.replicas)
    idle_since = max(filter(None, (presence.last_logout, *starts, *first_starts)))
    return uai.soft_end if now >= idle_since + grace else None


def _is_past_soft(uai: Uai, now: datetime) -> bool:
    has_run = any(each.status.started_at for each in uai.replicas)
    return has_run and uai.soft_at is not None and uai.soft_at <= now


class Vigil:
    """Since when brokers have been able to renew their leases."""

    def __init__(self, mirrors: Sequence[Freshness], now: datetime) -> None:
        """The API answers nothing until each of `mirrors` has loaded."""
        self.since = self._last_look = now
        self._mirrors = mirrors

    def look(self, now: datetime) -> None:
        if now - self._last_look > _LONGEST_PAUSE or not all(m.loaded for m in self._mirrors):
            self.since = now
        self._last_look = now


class Timeouts:
    def __init__(
        self,
        *,
        board: Board,
        register: Register,
        logins: Logins,
        leadership: Leadership,
        vigil: Vigil,
        grace: timedelta,
    ) -> None:
        self._board = board
        self._register = register
        self._logins = logins
        self._leadership = leadership
        self._vigil = vigil
        self._grace = grace

    async def enforce(self) -> None:
        try:
            await self._look()
        except Unavailable:
            self._vigil.since = utc_now()
            raise

    async def _look(self) -> None:
        unfinished, now = await self._register.current(), utc_now()
        self._vigil.look(now)
        if (epoch := self._leadership.epoch) is None:
            return
        live = [uai for uai in unfinished if not uai.end]
        watched = [uai.id for uai in live if _is_past_soft(uai, now) and not uai.snapshot.is_public]
        presence = await self._logins.presence(watched) if watched else {}
        if not (due := [uai for uai, _end in self._due(live, presence, now)]):
            return
        async with self._leadership.fenced(epoch) as connection:
            # A login takes the same lock, so none slips in between this look and the end.
            ids = [each.id for uai in due for each in uai.replicas]
            locked = Uai.of(await store.read_for_update(connection, ids))
            presence = await self._logins.presence(watched, connection)
            changes = [
                (each, after_cancel(each, now, end.as_cancellation))
                for uai, end in self._due(locked, presence, now)
                for each in uai.replicas
                if not each.is_ending
            ]
            await store.save(connection, changes)
        await self._board.sync()

    def _due(
        self, uais: list[Uai], presence: Mapping[str, Presence], now: datetime
    ) -> list[tuple[Uai, End]]:
        since, grace = self._vigil.since, self._grace
        ends = (
            due_end(uai, presence.get(uai.id), now=now, awake_since=since, grace=grace)
            for uai in uais
        )
        return [(uai, end) for uai, end in zip(uais, ends, strict=True) if end]
