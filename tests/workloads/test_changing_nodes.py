"""When nodes or owners change, only they are worked out again, as a new server would do it."""

import gc
import random
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.base.quantities import GIB
from graphql_api.base.signals import Signal
from graphql_api.devices import occupancy
from graphql_api.devices.inventory import Inventory
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, DeviceClaim, current_devices
from graphql_api.devstack.simulator.manifests import simulated_node
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.sites import Sites
from tests.builders import GPU, demand, stored
from tests.devices.hardware import card

NAMES = [f"n{number}" for number in range(5)]
DRIVER = "gpu.nvidia.com"


class Server:
    """The parts of one that follow the hardware, fed as their watches would."""

    def __init__(self, objects=()):
        self.inventory, self.pods = Inventory(None, "hub", ()), {}
        self.directory = Directory("everyone")
        claims = Mirror(None, DEVICE_CLAIMS, lambda each: each["claim"])
        self._mirrors = {
            "node": self.inventory.nodes,
            "slice": self.inventory._slices,
            "description": self.inventory.descriptions.mirror,
            "claim": claims,
        }
        silent = SimpleNamespace(listen=lambda _listener: None)
        sources = {
            "board": silent,
            "inventory": self.inventory,
            "namespace_quotas": SimpleNamespace(mirror=silent, by_namespace=dict),
        }
        self.books = Bookkeeper(
            census=SimpleNamespace(claims=claims, footprint=self.pods.get),
            trees=SimpleNamespace(current=None, changed=Signal()),
            directory=self.directory,
            **sources,
        )
        self.sites = Sites(bookkeeper=self.books, closed_nodes=None, pins_nodes=True, **sources)
        self.objects = {}
        for (kind, name), value in dict(objects).items():
            self.put(kind, name, value)

    def put(self, kind, name, value):
        self.objects[kind, name], key = value, Key(None, name)
        if kind == "pod":
            self.pods[key] = value
            self.books.pod_changed(key)
        elif kind == "people":
            self.directory.put_groups([Group(f"id-{each}", each) for each in value])
            for each in ("ada", "bob"):
                self.directory.drop_user(f"id-{each}")
                if each in value:
                    self.directory.put_user(User(f"id-{each}", each), (), is_admin=False)
            self.directory.changed.fire()
        else:
            self._mirrors[kind]._set(key, value)

    @property
    def hardware(self):
        return self.sites.current().hardware

    def occupancy(self):
        return self.hardware.placer.occupancy(self.books.ledger())


def a_node(name, model="K80", gpus=2, *, is_cordoned=False):
    manifest = simulated_node(name, gpu_product=model, gpus=gpus, gpu_memory_mib=12288)
    allocatable = {**manifest["status"]["capacity"], "pods": "110"}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    return {**manifest, "spec": {"unschedulable": is_cordoned}, "status": status}


def a_pod(node, **owner):
    return Footprint(requests={GPU: 1, "cpu": 1000}, limits={}, node=node, **owner)


def random_change(rng):
    """Pools and claims can reach over several nodes, and so can a slice."""
    node, other, pool = *rng.choices(NAMES, k=2), rng.choice("ab")
    index = 10 * NAMES.index(node)
    cards = [
        card(index + n, rng.choice((16, 24)), shareable=rng.random() < 0.6)
        for n in range(rng.randrange(4))
    ]
    generation = {"name": pool, "generation": rng.choice((1, 1, 1, 2))}
    placed = [{**each, "nodeName": rng.choice((node, node, other))} for each in cards]
    spec = {"driver": DRIVER, "pool": generation, "devices": placed}
    holds = tuple(
        (f"{DRIVER}/{pool}/gpu-{number}", rng.choice((None, 4 * GIB)))
        for number in rng.sample(range(index, index + 3), rng.randint(1, 2))
    )
    manifest = a_node(node, rng.choice("XYZ"), rng.randrange(4), is_cordoned=rng.random() < 0.2)
    if rng.random() < 0.15:
        return "people", "all", rng.sample(("ada", "bob"), rng.randrange(3))
    owner = {key: rng.choice((None, "ada", "bob", "id-ada")) for key in ("user", "group")}
    users = (f"pod-{rng.randrange(8)}",)
    kind, name, value = rng.choice(
        [
            *[("node", node, manifest)] * 2,
            ("slice", f"{node}-{pool}", stored(spec)),
            ("description", node, stored({"nodeName": node, "withdrawn": True}, name=node)),
            ("claim", f"{node}-{pool}", {"metadata": {}, "claim": _claim(holds, users)}),
            ("pod", f"pod-{rng.randrange(8)}", a_pod(rng.choice((node, node, None)), **owner)),
        ]
    )
    return kind, name, None if rng.random() < (0.6 if kind == "description" else 0.2) else value


def _claim(holds, pods=()):
    return DeviceClaim("u", holds, pods, is_deleted=False)


def assert_alike(kept, fresh):
    for one, other in ((kept.fleet, fresh.fleet), (kept, fresh)):
        arrays = {name for name, each in vars(other).items() if isinstance(each, np.ndarray)}
        assert len(arrays) >= 4
        for name in arrays - {"_identities"}:
            assert np.array_equal(getattr(one, name), getattr(other, name)), name
    assert (kept.fleet.nodes, kept.fleet.types) == (fresh.fleet.nodes, fresh.fleet.types)
    for resource in ("cpu", GPU):
        assert np.array_equal(kept.left(resource), fresh.left(resource)), resource


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_all_is_as_a_new_server_would_find_it(seed):
    rng, server = random.Random(seed), Server()
    twin, twins_ledger = server.hardware.twin(), Ledger()
    for _ in range(50):
        earlier = server.hardware
        for _ in range(rng.randint(1, 3)):
            server.put(*random_change(rng))
            if rng.random() < 0.3:
                server.hardware.idle[0].occupancy(server.hardware.idle[1])
        if rng.random() < 0.2:  # A task that has kept its site goes on with it.
            server.sites.current()
            earlier.placer.occupancy(server.books.ledger())
        fresh = Server(server.objects)
        assert_alike(server.occupancy(), fresh.occupancy())
        assert server.books.ledger().entries() == fresh.books.ledger().entries()
        assert server.books._holdings == fresh.books._holdings
        assert server.inventory._sliced.by_node == current_devices(
            server.inventory._slices.values()
        )
        for need in (demand(1), demand(2), demand(1, share=2 * GIB)):
            spots = [[*e.hardware.placer.spots(need, e.books.ledger())] for e in (server, fresh)]
            assert spots[0] == spots[1]
        if rng.random() < 0.3:  # Readers' hardware can lag by several fleets.
            twin, idle = server.hardware.twin(earlier=twin), fresh.hardware.idle
            assert_alike(twin.placer.occupancy(twins_ledger), idle[0].occupancy(idle[1]))
            placer, nothing = server.hardware.idle
            assert_alike(placer.occupancy(nothing), idle[0].occupancy(idle[1]))


def test_a_node_that_comes_changes_or_goes_has_no_other_read_again(monkeypatch):
    server = Server({("node", name): a_node(name) for name in NAMES})
    spec = {"driver": DRIVER, "nodeName": "n4", "pool": {"name": "n4"}, "devices": [card(0)]}
    server.put("slice", "n4", stored(spec))
    for name in NAMES:
        server.put("pod", name, a_pod(name))
    server.occupancy()
    read, vacancies, footprint = set(), occupancy.vacancies, server.books._census.footprint
    monkeypatch.setattr(
        occupancy, "vacancies", lambda n, use: read.add(n.name) or vacancies(n, use)
    )
    server.books._census.footprint = lambda key: read.add(key.name) or footprint(key)

    server.put("node", "first-of-a-new-model", a_node("first-of-a-new-model", "P100"))
    server.put("node", "n1", a_node("n1", is_cordoned=True))
    server.put("node", "n2", None)
    assert server.occupancy().free_gpus.tolist() == [2, 1, 0, 1, 0]
    assert read == {"first-of-a-new-model", "n1", "n2"}


def test_a_heartbeat_leaves_the_very_same_node():
    server = Server({("node", "n0"): a_node("n0")})
    [known] = server.inventory.nodes.values()
    server.put("node", "n0", a_node("n0"))
    assert server.inventory.nodes.get(None, "n0") is known


def test_a_claim_follows_its_device_to_another_node():
    def a_slice(node):
        spec = {"driver": DRIVER, "nodeName": node, "pool": {"name": "p"}, "devices": [card(0)]}
        return stored(spec)

    server = Server({("node", name): a_node(name) for name in ("n0", "n1")})
    server.put("claim", "c", {"metadata": {}, "claim": _claim(((f"{DRIVER}/p/gpu-0", None),))})
    for node in ("n0", "n1"):
        server.put("slice", node, a_slice(node))
        assert [holding.node for _, holding, _ in server.books.holdings()] == [node]


def test_a_slices_head_is_found_on_another_node():
    cards = [{**card(0), "nodeName": "n0"}, {**card(1), "nodeName": "n1"}]
    server = Server({("node", "n1"): a_node("n1")})
    server.put("slice", "s", stored({"driver": DRIVER, "pool": {"name": "p"}, "devices": cards}))
    assert server.inventory.fleet.head_of.tolist() == [-1]
    server.put("node", "n0", a_node("n0"))
    assert server.inventory.fleet.head_of.tolist() == [-1, 0]


def test_an_outdated_fleet_is_freed_without_the_garbage_collector():
    server = Server({("node", "n0"): a_node("n0")})
    outdated = weakref.ref(server.occupancy().fleet)
    gc.disable()
    try:
        server.put("node", "n1", a_node("n1"))
        server.occupancy()
        assert outdated() is None
    finally:
        gc.enable()


def test_a_new_group_has_only_its_own_pods_worked_out_again():
    server = Server({("pod", name): a_pod(None, group=name) for name in ("ada", "bob")})
    server.books.ledger()
    read, footprint = set(), server.books._census.footprint
    server.books._census.footprint = lambda key: read.add(key.name) or footprint(key)
    server.put("people", "all", ["ada"])
    server.books.ledger()
    assert read == {"ada"}
    assert {held.group_id for _, held, _ in server.books.holdings()} == {"id-ada", None}
