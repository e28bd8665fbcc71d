"""The operations that tests call most."""

import contextlib

import pytest

from graphql_api.client.api import ApiError, Client
from tests.support.waiting import until

DECISION = """{ verdict summary position placements { podSet index node model deviceIds }
  obstacles { kind scope resource requested used limit } }"""
WORKLOAD = f"""{{ id kind phase reason message exitCode namespace queue attempts warnings
  activeDeadlineSeconds createdAt startedAt finishedAt pods {{ name node phase }}
  decision {DECISION} }}"""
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

    async def preview(self, **data):
        query = f"query($data: LaunchInput!) {{ previewLaunch(data: $data) {DECISION} }}"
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

    async def until(self, workload, seconds=60, **wanted):
        """The workload, once it has these values."""
        return await until(
            lambda: self.workload(workload),
            lambda seen: seen.items() >= wanted.items(),
            seconds=seconds,
        )

    async def tree(self):
        query = "{ quotaTree { nodes { id min max effectiveMin used pending } } }"
        tree = await self.field(query)
        return {node["id"]: node for node in tree["nodes"]} if tree else {}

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


def connect(*things):
    return {"connect": [{"id": thing.id} for thing in things]}


def disconnect(*things):
    return {"disconnect": [{"id": thing.id} for thing in things]}
