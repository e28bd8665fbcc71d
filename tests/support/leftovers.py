"""The people, groups and definitions that `World` has made for tests that are over.

Hundreds of them would slow down every change, and above all each start of the server.
"""

import asyncio

from graphql_api.catalog.primehub import primehub_resource
from tests.support.waiting import until

# Moorage takes up to a second to hear of a sweep, so one after each test would not pay.
_WORTH_A_SWEEP = 30
_ROLE_PREFIXES = {"InstanceType": "it", "Image": "img"}


class Leftovers:
    def __init__(self):
        self.accounts = []
        """Each a collection of the realm, and an id."""
        self.definitions = []
        """Each a kind and a name."""

    async def sweep_when_due(self, world):
        if len(self.accounts) < _WORTH_A_SWEEP:
            return
        accounts, definitions = self.accounts, self.definitions
        self.accounts, self.definitions = [], []
        for collection, id_ in accounts:
            await world.realm.call("DELETE", f"{collection}/{id_}")
        # Definitions go before their roles, or Moorage would make those again.
        await asyncio.gather(*(_delete(world.kube, *each) for each in definitions))
        for kind, name in definitions:
            await world.realm.call("DELETE", f"roles/{_ROLE_PREFIXES[kind]}:{name}")

        async def listed():
            query = "{ users(first: 1000) { id } groups(first: 1000) { id } }"
            found = await world.admin.execute(query)
            return {(collection, each["id"]) for collection in found for each in found[collection]}

        await until(listed, set(accounts).isdisjoint)


async def _delete(kube, kind, name):
    """Unlike a delete by name, this takes no offence if the test has done it."""
    path = primehub_resource(kind).path("hub")
    await kube.request("DELETE", path, query={"fieldSelector": f"metadata.name={name}"})
