"""What the admin pages, the overview and the command line ask."""

import random

from benchmarks.soak.site import IMAGE, INSTANCE_TYPE, Site
from benchmarks.soak.tally import Tally

_WORKLOADS = """{ workloads(first: 20) { totalCount edges { node {
  id phase owner { username } pods { node } decision { summary position estimatedStart } } } } }"""
_FOR_ANYBODY = (
    _WORKLOADS,
    "{ me { groups { name instanceTypes { name } images { name } } } }",
    "{ quotaTree { nodes { id used pending } } }",
    "{ resourceClasses { name total free } }",
    "{ phJobsConnection(page: 1) { edges { node { id phase } } } }",
)
_FOR_ADMINISTRATORS = (
    _WORKLOADS,
    "{ groups { name users { username } } }",
    "{ extendedResources { edges { node { id free holders { workloadId } } } } }",
    "{ usage(groupBy: [GROUP]) { gpuHours } }",
    "{ audit { nodes { action } } }",
    "{ export }",
)
_PREVIEW = "query($data: LaunchInput!) { previewLaunch(data: $data) { summary } }"


async def read(site: Site, tally: Tally, dice: random.Random) -> None:
    team = dice.choice(site.teams)
    member = dice.choice(team.members)
    job = {"group": team.name, "instanceType": INSTANCE_TYPE, "image": IMAGE}
    client, query, variables = dice.choice(
        [
            *((member, query, {}) for query in _FOR_ANYBODY),
            *((site.admin, query, {}) for query in _FOR_ADMINISTRATORS),
            (member, _PREVIEW, {"data": job}),
        ]
    )
    await tally.ask(client, query, **variables)
