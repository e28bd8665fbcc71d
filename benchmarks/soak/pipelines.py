"""Three stages around a local pond, started by hand or by a schedule."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from benchmarks.soak.site import IMAGE, INSTANCE_TYPE, Team
from benchmarks.soak.tally import Tally
from benchmarks.soak.witness import Witness
from graphql_api.base.documents import Document
from graphql_api.client.api import ApiError

_CREATE = "mutation($data: SyncSetCreateInput!) { createSyncSet(data: $data) { name } }"
_UNSCHEDULE = """mutation($name: String!) {
  updateSyncSet(name: $name, data: {schedule: null}) { name } }"""
_START = """mutation($name: String!, $slice: SliceInput) {
  startGeneration(syncSet: $name, slice: $slice) { id } }"""
_NEWEST = """query($name: String, $first: Int!) {
  generations(where: {syncSet: $name}, first: $first) { edges { node {
    id phase message slice { start end } stages { name workloads { id } } } } } }"""
_MOST_CHECKED = 200
_FIRST_DAY = datetime(2020, 1, 1, tzinfo=UTC)


class Pipeline:
    def __init__(self, team: Team, tally: Tally, *, is_scheduled: bool) -> None:
        self.is_scheduled = is_scheduled
        self._name = team.name
        self._owner = team.members[0]
        self._tally = tally
        self._started = 0

    async def save(self) -> None:
        stages = [
            _stage("prepare", 1, writes=["scratch"]),
            _stage("train", 2, after=["prepare"], reads=["scratch"]),
            _stage("report", 1, after=["train"]),
        ]
        data = {"name": self._name, "group": self._name, "stages": stages}
        schedule = {"cron": "* * * * *"} if self.is_scheduled else None
        ponds = [{"name": "scratch", "size": "1Gi"}]
        await self._owner.execute(_CREATE, data={**data, "ponds": ponds, "schedule": schedule})

    async def generate(self) -> None:
        """For the next day."""
        start, end = (_FIRST_DAY + timedelta(days=self._started + n) for n in range(2))
        span = {"start": start.isoformat(), "end": end.isoformat()}
        try:
            await self._tally.ask(self._owner, _START, name=self._name, slice=span)
        except ApiError as error:
            if error.code != "CONFLICT":  # A try that got no answer has started it.
                raise
        self._started += 1
        await self._until_it_rests()

    async def wind_down(self) -> None:
        await self._tally.ask(self._owner, _UNSCHEDULE, name=self._name)
        await self._until_it_rests()

    async def check(self, witness: Witness, minutes: int) -> None:
        fault, found = self._tally.fault, await self._newest(_MOST_CHECKED)
        if len(found) < min(minutes - 1 if self.is_scheduled else self._started, _MOST_CHECKED):
            fault(f"{self._name} has {len(found)} generations.")
        for later, earlier in pairwise(found):
            if earlier["slice"]["end"] != later["slice"]["start"]:
                fault(f"In {self._name}, {later['slice']} follows {earlier['slice']}.")
        for generation in found:
            runs = [
                [each["id"] in witness.completed for each in stage["workloads"]]
                for stage in generation["stages"]
            ]
            if generation["phase"] != "SUCCEEDED" or runs != [[True]] * len(runs):
                fault(f"Not each stage was seen to run once in {generation}.")

    async def _until_it_rests(self) -> None:
        await self._tally.until(
            lambda: self._newest(1), lambda found: all(each["phase"] != "RUNNING" for each in found)
        )

    async def _newest(self, count: int) -> list[Document]:
        page = await self._owner.field(_NEWEST, name=self._name, first=count)
        return [edge["node"] for edge in page["edges"]]


def _stage(name: str, replicas: int, **rest: list[str]) -> Document:
    role = {"instanceType": INSTANCE_TYPE, "image": IMAGE, "command": "sleep 1"}
    return {"name": name, "roles": [{**role, "replicas": replicas}], **rest}
