"""The operations that tests call most."""

import asyncio
import contextlib

import pytest

from graphql_api.base.errors import Unavailable
from graphql_api.client.api import ApiError, Client
from tests.support.waiting import until

DECISION = """{ verdict summary position placements { podSet index node model deviceIds }
  obstacles { kind scope resource requested used limit } preempts { workloadId queue } }"""
WORKLOAD = f"""{{ id kind phase reason message exitCode namespace queue attempts warnings
  activeDeadlineSeconds createdAt startedAt finishedAt pods {{ name node phase }} preemptions
  reclaimedBy {{ workloadId queue group }} decision {DECISION} }}"""
TREE_EDIT = """{ tree { nodes { id } } warnings groupsWithoutLeaf starts { workload { id } }
  waits { workload { id } } fails { workload { id } } overdrawn { nodeId resource used limit } }"""
DEVICE = """{ id node resourceName access properties free shareable memoryFree uncertain problem
  holders { workloadId namespace pod user group memory } }"""


class Api(Client):
    async def create(self, kind, fields="id", /, **data):
        query = (
            f"mutation($data: {kind}CreateInput!) {{ create{kind}(data: $data) {{ {fields} }} }}"
        )
        return await self.field(query, data=data)

    async def update(self, kind, id_, fields="id", /, **data):
        query = (
            f"mutation($id: ID!, $data: {kind}UpdateInput!)"
            f" {{ update{kind}(where: {{id: $id}}, data: $data) {{ {fields} }} }}"
        )
        return await self.field(query, id=id_, data=data)

    async def delete(self, kind, id_):
        query = f"mutation($id: ID!) {{ delete{kind}(where: {{id: $id}}) {{ id }} }}"
        return await self.field(query, id=id_)

    async def read(self, kind, id_, fields="id"):
        root = kind[0].lower() + kind[1:]
        query = f"query($id: ID!) {{ {root}(where: {{id: $id}}) {{ {fields} }} }}"
        return await self.field(query, id=id_)

    async def apply(self, text, dry_run=False):
        query = """mutation($text: String!, $dry: Boolean!) {
          apply(text: $text, dryRun: $dry) { objects { kind name outcome } warnings } }"""
        return await self.field(query, text=text, dry=dry_run)

    async def launch(self, **data):
        query = f"mutation($data: LaunchInput!) {{ launch(data: $data) {WORKLOAD} }}"
        return await self.field(query, data=data)

    async def launch_many(self, count, **data):
        query = f"""mutation($data: LaunchInput!, $variants: [[EnvVarInput!]!]!) {{
          launchMany(data: $data, variants: $variants) {WORKLOAD} }}"""
        variants = [[{"name": "NUMBER", "value": str(number)}] for number in range(count)]
        return await self.field(query, data=data, variants=variants)

    async def preview(self, fields=DECISION, /, **data):
        query = f"query($data: LaunchInput!) {{ previewLaunch(data: $data) {fields} }}"
        return await self.field(query, data=data)

    async def workload(self, workload, fields=WORKLOAD):
        query = f"query($id: ID!) {{ workload(id: $id) {fields} }}"
        return await self.field(query, id=workload["id"])

    async def workloads(self, **where):
        query = f"""query($where: WorkloadWhereInput) {{
          workloads(where: $where, first: 1000) {{ edges {{ node {WORKLOAD} }} }} }}"""
        return [edge["node"] for edge in (await self.field(query, where=where))["edges"]]

    async def cancel(self, workload):
        query = f"mutation($id: ID!) {{ cancelWorkload(id: $id) {WORKLOAD} }}"
        return await self.field(query, id=workload["id"])

    async def extend(self, workload, seconds):
        query = f"""mutation($id: ID!, $seconds: Int!) {{
          extendWorkload(id: $id, activeDeadlineSeconds: $seconds) {WORKLOAD} }}"""
        return await self.field(query, id=workload["id"], seconds=seconds)

    async def until(self, workload, seconds=60, **wanted):
        """The workload, once it has these values."""
        return await until(
            lambda: self.workload(workload),
            lambda seen: seen.items() >= wanted.items(),
            seconds=seconds,
        )

    async def sync_set(self, name, fields="problem"):
        query = f"query($name: String!) {{ syncSet(name: $name) {{ {fields} }} }}"
        return await self.field(query, name=name)

    async def update_sync_set(self, name, fields="problem", /, digest=None, **data):
        query = f"""mutation($name: String!, $data: SyncSetUpdateInput!, $digest: String) {{
          updateSyncSet(name: $name, data: $data, digest: $digest) {{ {fields} }} }}"""
        return await self.field(query, name=name, data=data, digest=digest)

    async def delete_sync_set(self, name):
        query = "mutation($name: String!) { deleteSyncSet(name: $name) { name } }"
        return await self.field(query, name=name)

    async def tree(self, fields="min max effectiveMin used pending"):
        tree = await self.field(f"{{ quotaTree {{ nodes {{ id {fields} }} }} }}")
        return {node["id"]: node for node in tree["nodes"]} if tree else {}

    async def set_tree(self, tree, dry_run=False):
        return await self._edit("setQuotaTree", dry_run, tree=("JSON", tree))

    async def create_node(self, dry_run=False, **data):
        return await self._edit("createQuotaNode", dry_run, data=("QuotaNodeCreateInput", data))

    async def update_node(self, id_, dry_run=False, **data):
        given = {"id": ("ID", id_), "data": ("QuotaNodeUpdateInput", data)}
        return await self._edit("updateQuotaNode", dry_run, **given)

    async def delete_node(self, id_, dry_run=False):
        return await self._edit("deleteQuotaNode", dry_run, id=("ID", id_))

    async def _edit(self, field, dry_run, **given):
        given["dryRun"] = ("Boolean", dry_run)
        declared = ", ".join(f"${name}: {kind}!" for name, (kind, _) in given.items())
        passed = ", ".join(f"{name}: ${name}" for name in given)
        query = f"mutation({declared}) {{ {field}({passed}) {TREE_EDIT} }}"
        return await self.field(query, **{name: value for name, (_, value) in given.items()})

    async def classes(self):
        listed = await self.field("{ resourceClasses { name total free } }")
        return {each["name"]: (each["free"], each["total"]) for each in listed}

    async def devices(self, **where):
        query = f"""query($node: String, $resourceClass: String) {{
          extendedResources(node: $node, resourceClass: $resourceClass) {{
            edges {{ node {DEVICE} }} }} }}"""
        return [edge["node"] for edge in (await self.field(query, **where))["edges"]]

    async def findings(self):
        return "\n".join((await self.field("{ health { findings } }"))["findings"])

    async def stale(self):
        mirrors = (await self.field("{ health { mirrors { name fresh } } }"))["mirrors"]
        return {mirror["name"] for mirror in mirrors if not mirror["fresh"]}

    async def add_ssh_key(self, public_key):
        query = "mutation($key: String!) { addSshKey(publicKey: $key) { id fingerprint } }"
        return await self.field(query, key=public_key)

    async def delete_ssh_key(self, key):
        return await self.field("mutation($id: ID!) { deleteSshKey(id: $id) { id } }", id=key["id"])

    async def new_token(self, *scopes, **data):
        query = """mutation($data: ApiTokenInput!) { createApiToken(data: $data) { token } }"""
        created = await self.field(query, data={"name": "test", "scopes": scopes, **data})
        return self.with_token(created["token"])


@contextlib.contextmanager
def refused(code, words=None):
    with pytest.raises(ApiError, match=words) as caught:
        yield caught
    assert caught.value.code == code, caught.value


@contextlib.contextmanager
def past_limit(name):
    with refused("LIMIT_EXCEEDED", f"The limit on {name} is ") as caught:
        yield
    assert caught.value.extensions["limit"] == name


async def persistently(call):
    """As a client should, while the server is down or has not read its stores yet."""

    async def attempt():
        try:
            return await call()
        except (Unavailable, ApiError) as error:
            if isinstance(error, ApiError) and error.code != "UNAVAILABLE":
                raise
            await asyncio.sleep(0.2)
            return error

    return await until(attempt, lambda result: not isinstance(result, Exception), seconds=120)


def obstacles(workload):
    return [tuple(each.values()) for each in workload["decision"]["obstacles"]]


def connect(*things):
    return {"connect": [{"id": thing.id} for thing in things]}


def disconnect(*things):
    return {"disconnect": [{"id": thing.id} for thing in things]}
