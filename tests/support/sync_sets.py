"""Small sync sets, as the API and a manifest both take them."""

from graphql_api.pipelines.kind import SYNC_SETS
from tests.support.world import unique

_OF_A_STAGE = ("after", "reads", "writes", "retries", "activeDeadlineSeconds", "preemptible")


def role(team, **fields):
    return {"instanceType": team.size, "image": team.image, "command": "true", **fields}


def stage(team, name, **fields):
    """With one role, which gets the fields that are not a stage's."""
    own = {key: fields.pop(key) for key in _OF_A_STAGE if key in fields}
    return {"name": name, **own, "roles": [role(team, **fields)]}


async def create_set(team, *stages, api=None, fields="name", **data):
    data = {"name": unique("set"), "group": team.name, "stages": stages, **data}
    return await (api or team.api).create("SyncSet", fields, **data)


def set_manifest(team, *stages, name=None, **spec):
    return {
        **SYNC_SETS.resource.header,
        "metadata": {"name": name or unique("set"), "namespace": "hub"},
        "spec": {"group": team.name, "stages": list(stages), **spec},
    }


def recurring_job(team, **fields):
    return {"groupId": team.id, **role(team, **fields)}
