"""Short jobs, gangs and sweeps, some of them cancelled. Each is followed to its end."""

import random

from benchmarks.soak.site import IMAGE, INSTANCE_TYPE, Team
from benchmarks.soak.tally import Tally
from benchmarks.soak.witness import Witness
from graphql_api.base.documents import Document
from graphql_api.base.names import new_id
from graphql_api.client.api import Client
from graphql_api.workloads.model import FINAL_PHASES

_LAUNCH = "mutation($data: LaunchInput!) { launch(data: $data) { id } }"
_SWEEP = """mutation($data: LaunchInput!, $variants: [[EnvVarInput!]!]!) {
  launchMany(data: $data, variants: $variants) { id } }"""
_CANCEL = "mutation($id: ID!) { cancelWorkload(id: $id) { id } }"
_LABELLED = """query($label: String) {
  workloads(where: {label: $label}) { edges { node { id phase reason } } } }"""


class Launches:
    def __init__(self, tally: Tally, dice: random.Random) -> None:
        self._tally = tally
        self._dice = dice
        # By the label of each launch: the phase that each of its workloads must end in.
        self._acknowledged: dict[str, dict[str, str]] = {}

    async def launch(self, team: Team) -> None:
        tally, dice, label = self._tally, self._dice, new_id()
        member = dice.choice(team.members)
        [shape] = dice.choices(("single", "gang", "sweep", "cancelled"), (4, 2, 2, 1))
        seconds = "infinity" if shape == "cancelled" else dice.randint(1, 4)
        job = {
            "group": team.name,
            "instanceType": INSTANCE_TYPE,
            "image": IMAGE,
            "command": f"echo begun; sleep {seconds}",
            "replicas": dice.randint(2, 3) if shape == "gang" else 1,
            "labels": [label],
            "idempotencyKey": label,
        }
        if shape == "sweep":
            variants = [[{"name": "NUMBER", "value": str(n)}] for n in range(dice.randint(2, 8))]
            launched = await tally.ask(member, _SWEEP, data=job, variants=variants)
        else:
            launched = [await tally.ask(member, _LAUNCH, data=job)]
        ending = "SUCCEEDED"
        if shape == "cancelled":
            await tally.ask(member, _CANCEL, id=launched[0]["id"])
            ending = "CANCELLED"
        self._acknowledged[label] = {each["id"]: ending for each in launched}
        await tally.until(
            lambda: _labelled(member, label),
            lambda found: all(each["phase"] in FINAL_PHASES for each in found),
        )

    async def check(self, admin: Client, witness: Witness) -> None:
        for label, endings in self._acknowledged.items():
            found = await _labelled(admin, label)
            if {each["id"]: each["phase"] for each in found} != endings:
                self._tally.fault(f"A launch that should end as {endings} is {found}.")
            for id_, ending in endings.items():
                if ending == "SUCCEEDED" and id_ not in witness.completed:
                    self._tally.fault(f"The pods of {id_} were never seen to succeed.")


async def _labelled(client: Client, label: str) -> list[Document]:
    return [edge["node"] for edge in (await client.field(_LABELLED, label=label))["edges"]]
