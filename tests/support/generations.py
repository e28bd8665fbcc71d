"""A team's sync set, and its generations."""

from dataclasses import dataclass

from tests.support.api import Api
from tests.support.sync_sets import create_set
from tests.support.waiting import until

GENERATION = """{ id syncSet slice { start end } scheduled phase reason message finishedAt
  stages { name phase tries workloads { id phase pods { node } } } }"""


def in_turn(*stages):
    before = [[], *([each["name"]] for each in stages)]
    return [{**each, "after": after} for each, after in zip(stages, before, strict=False)]


def progress_of(generation):
    return [(each["phase"], each["tries"]) for each in generation["stages"]]


@dataclass
class Pipeline:
    name: str
    api: Api

    @classmethod
    async def of(cls, team, *stages, **data):
        return cls((await create_set(team, *in_turn(*stages), **data))["name"], team.api)

    async def update(self, **data):
        await self.api.update_sync_set(self.name, **data)

    async def start(self, start=None, end=None):
        query = f"""mutation($name: String!, $slice: SliceInput) {{
          startGeneration(syncSet: $name, slice: $slice) {GENERATION} }}"""
        span = start and {"start": start, "end": end}
        return await self.api.field(query, name=self.name, slice=span)

    async def resume(self, generation):
        return await self._by_id("mutation", "resumeGeneration", generation)

    async def cancel(self, generation):
        return await self._by_id("mutation", "cancelGeneration", generation)

    async def read(self, generation):
        return await self._by_id("query", "generation", generation)

    async def until(self, generation, *stages, **wanted):
        """Once it has these values, and its first stages these phases."""

        def holds(seen):
            phases = tuple(each["phase"] for each in seen["stages"])
            return phases[: len(stages)] == stages and seen.items() >= wanted.items()

        return await until(lambda: self.read(generation), holds)

    async def page(self, first=50, after=None, **where):
        query = f"""query($where: GenerationWhereInput, $first: Int!, $after: String) {{
          generations(where: $where, first: $first, after: $after) {{
            totalCount pageInfo {{ hasNextPage endCursor }} edges {{ node {GENERATION} }} }} }}"""
        where["syncSet"] = self.name
        return await self.api.field(query, where=where, first=first, after=after)

    async def generations(self, **where):
        """Oldest first."""
        return [edge["node"] for edge in reversed((await self.page(**where))["edges"])]

    async def _by_id(self, operation, field, generation):
        query = f"{operation}($id: ID!) {{ {field}(id: $id) {GENERATION} }}"
        return await self.api.field(query, id=generation["id"])
