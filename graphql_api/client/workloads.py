"""What the command line reads of workloads. `--json` prints these fields."""

from graphql_api.base.documents import Document
from graphql_api.base.errors import NotFound
from graphql_api.client.api import Client

UNFINISHED = ("QUEUED", "STARTING", "RUNNING", "STOPPING")

DECISION = """{ verdict summary position estimatedStart placements { node model gpuMemory }
  obstacles { kind scope message resource requested used limit } }"""
_FIELDS = """id kind displayName labels sweep owner { username } group { name } instanceType image
  command phase reason message exitCode warnings namespace queue attempts pods { name node phase }
  createdAt startedAt finishedAt"""
WORKLOAD = f"{{ {_FIELDS} decision {DECISION} }}"

_ONE = f"query($id: ID!) {{ workload(id: $id) {WORKLOAD} }}"
_MANY = f"""query($where: WorkloadWhereInput, $first: Int!, $after: String) {{
  workloads(where: $where, first: $first, after: $after) {{
    edges {{ node {{ {_FIELDS} decision {{ summary position }} }} }}
    pageInfo {{ hasNextPage endCursor }} }} }}"""


async def read_workload(api: Client, workload_id: str) -> Document:
    if workload := await api.field(_ONE, id=workload_id):
        return dict(workload)
    raise NotFound("Workload", workload_id)


async def list_workloads(api: Client, most: int, **where: object) -> list[Document]:
    """Newest first."""
    return await api.rows(_MANY, most=most, where=where)


def has_ended(workload: Document) -> bool:
    return workload["phase"] not in UNFINISHED
