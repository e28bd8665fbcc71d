"""Keeps data from being deleted under the work that mounts it."""

from graphql_api.base.errors import Conflict
from graphql_api.identity.directory import Directory
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Workload
from graphql_api.workloads.rights import applicant_for

_MOST_NAMED = 5


class Mounts:
    def __init__(self, board: Board, directory: Directory) -> None:
        self._board = board
        self._directory = directory

    async def require_none(self, subject: str, what: str) -> None:
        await self._board.sync()
        ids = sorted(w.id for w in self._board.workloads.values() if self._mounts(w, subject))
        if ids:
            more = f" and {len(ids) - _MOST_NAMED} more" if len(ids) > _MOST_NAMED else ""
            raise Conflict(
                f"{what} is mounted by {', '.join(ids[:_MOST_NAMED])}{more}. "
                "Cancel that work, or wait for its end."
            )

    def _mounts(self, workload: Workload, subject: str) -> bool:
        """Waiting work counts too, since it could start at any moment."""
        roles = {
            use.role for use in workload.spec.uses if use.is_mounted and use.subject == subject
        }
        if not roles:
            return False
        holder = workload.open_attempt or applicant_for(
            Applicant.of(workload), self._directory, None
        )
        return not roles.isdisjoint(holder.roles)
