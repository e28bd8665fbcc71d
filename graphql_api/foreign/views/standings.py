"""Where the waiting jobs stand. That changes without their workloads being written."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from graphql_api.backends.mirror import Key
from graphql_api.base.documents import Document
from graphql_api.foreign.units import Unit, Units
from graphql_api.foreign.views.objects import Entry, queue_key, queue_view, unit_key
from graphql_api.foreign.views.wording import FRONT, Standing
from graphql_api.quota.trees import Trees
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.outlook import Outlook

_SHORTEST_REST_SECONDS = 0.5
_REST_FACTOR = 10
# Back-offs run out, and nodes come and go, though no workload changes.
_LONGEST_REST_SECONDS = 5


@dataclass
class Lines:
    queues: dict[Key, Document] = field(default_factory=dict)
    # By the job's uid.
    standings: dict[str, Standing] = field(default_factory=dict)


class Standings:
    """Reads all lines at once, so that one survey serves them, and then rests."""

    def __init__(self, units: Units, board: Board, trees: Trees, outlook: Outlook) -> None:
        self._units = units
        self._board = board
        self._trees = trees
        self._outlook = outlook
        self._has_changed = True
        self._read_at = self._rest_until = 0.0
        board.changed.listen(self.outdate)
        trees.changed.listen(self.outdate)

    def outdate(self) -> None:
        self._has_changed = True

    @property
    def is_due(self) -> bool:
        now = time.monotonic()
        is_old = self._has_changed or now - self._read_at >= _LONGEST_REST_SECONDS
        return is_old and now >= self._rest_until

    async def read(self) -> Lines:
        began, self._has_changed = time.monotonic(), False
        waiting = {
            unit.workload.id: unit
            for unit in self._units.by_uid.values()
            if unit.workload and unit.workload.status.phase is Phase.QUEUED
        }
        lines = Lines(standings=dict.fromkeys((u.job.uid for u in waiting.values()), Standing()))
        front = self._place(waiting, lines)
        for uid, workload in front.items():
            decision = (await self._outlook.explained(workload)).status.decision
            lines.standings[uid] = replace(lines.standings[uid], decision=decision)
        for uid, workload in front.items():
            start = await self._outlook.estimated_start(workload.id)
            lines.standings[uid] = replace(lines.standings[uid], estimated_start=start)
        self._read_at = now = time.monotonic()
        self._rest_until = now + max(_SHORTEST_REST_SECONDS, (now - began) * _REST_FACTOR)
        return lines

    def _place(self, waiting: Mapping[str, Unit], lines: Lines) -> dict[str, Workload]:
        """Fills in the queues and the positions. It returns those at the front, by uid."""
        tree, front = self._trees.current, {}
        for leaf in (node for node in tree.nodes.values() if node.is_leaf) if tree else ():
            positions = self._outlook.positions(leaf.id)
            entries = (self._entry(id_, waiting.get(id_)) for id_ in islice(positions, FRONT))
            lines.queues[queue_key(leaf.id)] = queue_view(leaf, entries, len(positions))
            for id_, position in positions.items():
                if (unit := waiting.get(id_)) and position > FRONT:
                    lines.standings[unit.job.uid] = Standing.behind_the_front(position)
                elif unit:
                    lines.standings[unit.job.uid] = Standing(position)
                    front[unit.job.uid] = self._board.workloads[id_]
        return front

    def _entry(self, workload_id: str, unit: Unit | None) -> Entry:
        spec = self._board.workloads[workload_id].spec
        return Entry(spec.namespace, unit_key(unit).name if unit else workload_id, spec.priority)
