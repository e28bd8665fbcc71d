"""Runs on the leader: ends a public UAI whose owner has lost the right to it.

Brokers end their own logins, but nothing stands between a public UAI and its user.
"""

import time

from graphql_api.backends.coordination import Leadership
from graphql_api.base.clock import utc_now
from graphql_api.changes.catch_up import CatchUp
from graphql_api.identity.directory import Directory
from graphql_api.uai.model import End
from graphql_api.uai.register import Register
from graphql_api.workloads import store
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.rights import applicant_for
from graphql_api.workloads.transitions import after_cancel

# In Keycloak's console, moving a grant takes two steps.
_PATIENCE_SECONDS = 5


class Revocation:
    def __init__(
        self, *, register: Register, directory: Directory, leadership: Leadership, catch_up: CatchUp
    ) -> None:
        self._register = register
        self._directory = directory
        self._leadership = leadership
        self._catch_up = catch_up
        self._lost_since: dict[str, float] = {}

    async def enforce(self) -> None:
        epoch, now = self._leadership.epoch, time.monotonic()
        self._lost_since = {id_: self._lost_since.get(id_, now) for id_ in self._lost_rights()}
        due = {id_ for id_, since in self._lost_since.items() if now - since >= _PATIENCE_SECONDS}
        if epoch is None or not due:
            return
        # A change revokes before it grants.
        unsettled = await self._catch_up.unsettled()
        changes = [
            (each, after_cancel(each, utc_now(), end.as_cancellation))
            for id_, end in self._lost_rights().items()
            for each in self._register.unfinished[id_].replicas
            if id_ in due and unsettled.isdisjoint(each.spec.subjects)
        ]
        async with self._leadership.fenced(epoch) as connection:
            await store.save(connection, changes)

    def _lost_rights(self) -> dict[str, End]:
        directory, uais = self._directory, self._register.unfinished.values()
        return {
            uai.id: End("Forbidden", f"Its owner has lost the right to it: {why}.")
            for uai in (uais if directory.freshness.fresh else ())
            if uai.snapshot.is_public and not uai.end
            if (why := applicant_for(Applicant.of(uai.workload), directory, None).lost_right)
        }
