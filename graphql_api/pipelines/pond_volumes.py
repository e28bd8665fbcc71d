"""The claims behind local ponds. Their names follow from the generation and the pond alone."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import CLAIMS, NAMESPACES
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Conflict, LimitExceeded
from graphql_api.base.names import is_numeral
from graphql_api.base.quantities import GIB, format_quantity
from graphql_api.catalog.claims import Claim, Storage, decode_claim
from graphql_api.devices.constraints import meets_any
from graphql_api.devices.inventory import Inventory
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.pipelines.data_pond import POND, PondRun, selector_of
from graphql_api.pipelines.model import Pond, SyncSet
from graphql_api.pipelines.progress import most_with_ponds
from graphql_api.pods import labels
from graphql_api.pods.ensure import ensure, own
from graphql_api.workloads.board import Board

_MOST_DIGITS = 6


class PondVolumes:
    def __init__(
        self, *, kube: Kube, inventory: Inventory, board: Board, storage: Storage, most_gib: int
    ) -> None:
        """`most_gib` is what all the local ponds of one group may take together."""
        self._kube = kube
        self._inventory = inventory
        self._board = board
        self._storage = storage
        self._most_gib = most_gib
        # Only the leader makes claims, so this keeps two generations from passing the limit.
        self._making = asyncio.Lock()

    def check(self, sync_set: SyncSet) -> None:
        size = sum(pond.size for pond in sync_set.ponds if not pond.dataset)
        count = most_with_ponds(sync_set.kept_generations)
        if size * count > self._most_gib * GIB:
            raise BadInput(
                "ponds",
                f"the local ones take {_amount(size)} for each generation, and with one running "
                f"and {count - 1} kept, counting failed ones, that passes a group's limit of "
                f"{self._most_gib} GiB; make them smaller, or keep fewer generations",
            )

    async def provide(
        self, run: PondRun, ponds: Sequence[Pond], written: Collection[str]
    ) -> dict[str, str]:
        """Each pond's claim, by the pond's name. It does not wait for any to bind.

        A pond that is not `written` yet gets a new claim if its node is lost or it has grown.
        """
        async with self._making:
            numbered = [(c, _number_of(run, c)) for c in await self._claims_of(run)]
            latest = {_pond_of(c): (c, n) for c, n in sorted(numbered, key=lambda each: each[1])}
            names, new = {}, {}
            for pond in ponds:
                claim, number = latest.get(pond.name, (None, 0))
                held = decode_claim(claim) if claim else None
                if pond.name in written and (not held or held.is_deleted):
                    raise Conflict(
                        f'The pond "{pond.name}" has no data: its claim has been deleted, or its '
                        "writer succeeded without it. Give that stage a new name and the pond "
                        "too, and resume."
                    )
                name = _claim_name(run, pond.name, number)
                if pond.name not in written and await self._needs_another(run, pond, name, held):
                    name = _claim_name(run, pond.name, number + 1)
                    new[name] = pond
                names[pond.name] = name
            if new:
                await self._make(run, new)
            return names

    def within_reach(
        self, run: PondRun, claims: Iterable[str], nodes: Iterable[str]
    ) -> tuple[str, ...]:
        """Without the nodes that are known not to reach the volume of one of the claims."""
        fleet, reach = self._inventory.fleet, self._inventory.reach
        ties = [terms for name in claims if (terms := reach.get((run.namespace, name)))]
        return tuple(
            name
            for name in nodes
            if (node := fleet.node(name)) is None or all(meets_any(node, each) for each in ties)
        )

    async def require_unused(self, run: PondRun) -> None:
        if users := await self._users(run, {_name(each) for each in await self._claims_of(run)}):
            raise Conflict(f"The ponds of {run.generation} are in use by {', '.join(users)}.")

    async def delete(self, run: PondRun) -> None:
        for claim in await self._claims_of(run):
            await self._kube.delete(CLAIMS, run.namespace, _name(claim), claim["metadata"]["uid"])

    async def _claims_of(self, run: PondRun) -> list[Document]:
        """Labels can be copied, so the name must be one that Moorage would have given."""
        found, _ = await self._kube.list(CLAIMS, run.namespace, labelSelector=run.selector)
        return [claim for claim in found if _number_of(run, claim)]

    async def _needs_another(self, run: PondRun, pond: Pond, name: str, held: Claim | None) -> bool:
        if held is None or held.is_deleted:
            return True
        terms, fleet = self._inventory.reach.get((run.namespace, name)), self._inventory.fleet
        is_lost = terms and not any(fleet.nodes[n].ready for n in fleet.meeting(terms).nonzero()[0])
        # A stage that still has the old one would write where nobody reads.
        return bool(is_lost or held.size < pond.size) and not await self._users(run, {name})

    async def _users(self, run: PondRun, claims: Collection[str]) -> list[str]:
        await self._board.sync()
        return sorted(
            each.id
            for each in self._board.workloads.values()
            if each.spec.namespace == run.namespace and (locality := each.spec.locality)
            if any(claim.name in claims for claim in locality.claims)
        )

    async def _make(self, run: PondRun, ponds: Mapping[str, Pond]) -> None:
        size = sum(each.size for each in ponds.values())
        selector = f"{selector_of({labels.GROUP: labels.of_id(run.group.id)})},{POND}"
        others = map(decode_claim, (await self._kube.list(CLAIMS, labelSelector=selector))[0])
        used = sum(each.size for each in others if not each.is_deleted)
        if used + size > self._most_gib * GIB:
            advice = (
                f"{_amount(used)} is taken, and {run.generation} needs {_amount(size)} more. "
                "Keep fewer generations, or delete a sync set"
            )
            raise LimitExceeded.of("local ponds", self._most_gib, "GiB a group", advice)
        await ensure(self._kube, NAMESPACES, namespace_manifest(run.namespace))
        for name, pond in ponds.items():
            own(await ensure(self._kube, CLAIMS, self._manifest(run, pond, name)))

    def _manifest(self, run: PondRun, pond: Pond, name: str) -> Document:
        manifest = self._storage.claim(name, pond.size)
        manifest["metadata"] |= {"namespace": run.namespace, "labels": run.labels_of(pond.name)}
        manifest["spec"]["accessModes"] = ["ReadWriteOnce"]
        return manifest


def _claim_name(run: PondRun, pond: str, number: int | str) -> str:
    return f"pond-{run.name_of(pond)}-{number}"


def _number_of(run: PondRun, claim: Document) -> int:
    """From 1, among its pond's claims. 0 if it has no name of that kind."""
    number = _name(claim).rpartition("-")[2]
    is_ours = _name(claim) == _claim_name(run, _pond_of(claim), number)
    return int(number) if is_ours and is_numeral(number, _MOST_DIGITS) else 0


def _name(claim: Document) -> str:
    return str(claim["metadata"]["name"])


def _pond_of(claim: Document) -> str:
    return str(claim["metadata"]["labels"].get(POND, ""))


def _amount(size: int) -> str:
    return format_quantity("storage", size)
