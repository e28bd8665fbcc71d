"""Things that are written again and again, and must hold what was last acknowledged."""

import json
from abc import ABC, abstractmethod

from benchmarks.harness.cluster import APPLY
from benchmarks.soak.site import Site, Team
from benchmarks.soak.tally import Tally
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.client.api import ApiError


class Register(ABC):
    def __init__(self, site: Site, team: Team, tally: Tally) -> None:
        self._admin = site.admin
        self._team = team
        self._tally = tally
        self._turn = 0
        self._acknowledged: object = None

    async def rewrite(self) -> None:
        await self.check()  # The next write would hide a loss.
        self._turn += 1
        self._acknowledged = await self._write(self._turn)

    async def check(self) -> None:
        if self._turn and (found := await self._read()) != self._acknowledged:
            what = f"{type(self).__name__} of {self._team.name}"
            self._tally.fault(f"{what} is {found}, after {self._acknowledged} was acknowledged.")

    @abstractmethod
    async def _write(self, turn: int) -> object:
        """Returns what must be read from now on."""

    @abstractmethod
    async def _read(self) -> object: ...


class DisplayName(Register):
    """It is kept in Keycloak."""

    async def _write(self, turn: int) -> object:
        query = """mutation($id: ID!, $name: String) {
          updateGroup(where: {id: $id}, data: {displayName: $name}) { id } }"""
        await self._tally.ask(self._admin, query, id=self._team.id, name=f"Turn {turn}")
        return {"displayName": f"Turn {turn}"}

    async def _read(self) -> object:
        query = "query($id: ID!) { group(where: {id: $id}) { displayName } }"
        return await self._tally.ask(self._admin, query, id=self._team.id)


class GrantedImage(Register):
    """It is created, edited and deleted in turn, in Kubernetes and Keycloak together."""

    async def _write(self, turn: int) -> object:
        name, url = self._team.name, f"example.com/scratch:{turn}"
        if turn % 3 == 0:
            await self._delete()
            return []
        image = {**primehub_resource("Image").header, "metadata": {"name": name}}
        await self._tally.ask(self._admin, APPLY, text=json.dumps({**image, "spec": {"url": url}}))
        grant = """mutation($id: ID!, $group: ID!) {
          updateImage(where: {id: $id}, data: {groups: {connect: [{id: $group}]}}) { id } }"""
        await self._tally.ask(self._admin, grant, id=name, group=self._team.id)
        return [{"id": name, "url": url, "groups": [{"id": self._team.id}]}]

    async def _delete(self) -> None:
        query = "mutation($id: ID!) { deleteImage(where: {id: $id}) { id } }"
        try:
            await self._tally.ask(self._admin, query, id=self._team.name)
        except ApiError as error:
            if "NOT_FOUND" not in str(error.code):  # A try that got no answer has deleted it.
                raise

    async def _read(self) -> object:
        images = await self._tally.ask(self._admin, "{ images { id url groups { id } } }")
        return [each for each in images if each["id"] == self._team.name]
