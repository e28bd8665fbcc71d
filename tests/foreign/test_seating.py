"""Which of an operator's pods fill the places that its job was admitted with."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import PODS
from graphql_api.base.signals import Signal
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, decode_claim
from graphql_api.foreign import seats
from graphql_api.foreign.seating import Seating
from graphql_api.foreign.units import Units
from graphql_api.foreign.watches import Watches
from graphql_api.pods.observed import decode_pod
from tests.builders import GPU, K80, node
from tests.foreign.objects import released
from tests.support.foreign import job, manifest, ray_cluster_spec, ray_job, template

HEAD, WORKER = {"cpu": 1}, {GPU: 1}


class Cluster:
    """The watches, fed by hand, with one job that has been released."""

    def __init__(self, wanted):
        self.workload, self.job = released(wanted, [node("k", K80)])
        self.booked = {}
        self._versions = itertools.count(1)
        self._watches, self._pods = (
            Watches(None, Mirror(None, DEVICE_CLAIMS, decode_claim)),
            Mirror(None, PODS, decode_pod),
        )
        board, trees = Signal(), SimpleNamespace(current=None, changed=Signal())
        self.units = Units(self._watches, board, trees, lambda _namespace: True)
        self.seating = Seating(
            pods=self._pods, watches=self._watches, units=self.units, book=self.booked.__setitem__
        )
        self.put(self.job, "u-1")

    def admit(self):
        self.units.note(self.workload)
        return self

    def put(self, wanted, uid, owner=None, **metadata):
        owners = [{"kind": owner[0], "uid": owner[1], "controller": True}] if owner else []
        metadata |= {"name": uid, "uid": uid, "ownerReferences": owners, "creationTimestamp": "1"}
        metadata["resourceVersion"] = str(next(self._versions))
        self._mirror(wanted["kind"]).absorb(wanted | {"metadata": wanted["metadata"] | metadata})

    def pod(self, name, requests=WORKER, owner=None, phase="Running", **metadata):
        pod = manifest("Pod", {"containers": [{"resources": {"requests": requests}}]})
        owner = owner or (self.job["kind"], "u-1")
        self.put(pod | {"status": {"phase": phase}}, name, owner, **metadata)

    def delete(self, kind, name):
        self._mirror(kind)._set(Key("lab", name), None)

    def seated(self):
        found = self.seating.seated(self.workload)
        assert {place.name: pod for place, pod in self.booked.items() if pod} == found
        return {place.removeprefix("w1-1-"): pod.name for place, pod in found.items()}

    def _mirror(self, kind):
        return self._pods if kind == "Pod" else self._watches.by_kind[kind]


def ray():
    return Cluster(ray_job(workers=1, submissionMode="HTTPMode")).admit()


def test_pods_take_the_places_of_their_size_and_stopping_ones_make_way():
    cluster = ray()
    cluster.pod("with-sidecar", WORKER | HEAD)
    cluster.pod("head", HEAD)
    cluster.pod("stopping-extra", deletionTimestamp="now")
    cluster.pod("elsewhere", namespace="other")
    cluster.pod("with-sidecar", WORKER | HEAD, deletionTimestamp="now")
    assert cluster.seated() == {"gpu-0": "with-sidecar", "head-0": "head"}
    cluster.pod("replacement")
    cluster.pod("extra")
    assert cluster.seated() == {"gpu-0": "replacement", "head-0": "head"}
    cluster.delete("Pod", "replacement")
    assert cluster.seated() == {"gpu-0": "extra", "head-0": "head"}


def test_a_pod_keeps_its_place_when_the_job_in_between_goes_first():
    cluster, child = ray(), manifest("RayCluster", ray_cluster_spec(1))
    cluster.pod("worker", owner=("RayCluster", "child"))
    assert cluster.seated() == {}
    cluster.put(child, "child", ("RayJob", "u-1"))
    cluster.delete("RayCluster", "child")
    cluster.pod("worker", owner=("RayCluster", "child"), deletionTimestamp="now")
    assert cluster.seated() == {"gpu-0": "worker"}
    cluster.delete("Pod", "worker")
    assert cluster.seated() == {}


def test_the_pods_of_an_orphaned_child_leave_their_places():
    cluster, child = ray(), manifest("RayCluster", ray_cluster_spec(1))
    cluster.put(child, "child", ("RayJob", "u-1"))
    cluster.pod("worker", owner=("RayCluster", "child"))
    assert cluster.seated() == {"gpu-0": "worker"}
    cluster.put(child, "child")
    assert cluster.seated() == {}


def test_only_a_pod_that_ends_in_this_attempt_is_progress():
    cluster = Cluster(job(completions=9))
    cluster.pod("earlier", phase="Succeeded")
    cluster.admit().pod("now")
    assert cluster.seating.ended(cluster.workload) == {}
    cluster.pod("now", phase="Succeeded")
    assert cluster.seating.ended(cluster.workload) == {"w1-1-main-0": Key("lab", "now")}


def test_a_pod_moves_on_from_a_place_that_was_being_given_back():
    cluster = Cluster(job(parallelism=2)).admit()
    cluster.pod("late")
    attempt = cluster.workload.attempt
    places = (replace(attempt.pods[0], holds_quota=False), attempt.pods[1])
    cluster.units.note(replace(cluster.workload, attempt=replace(attempt, pods=places)))
    assert cluster.seated() == {"main-1": "late"}


def test_seating_a_large_job_compares_each_pod_once(monkeypatch):
    compared = []
    monkeypatch.setattr(seats, "fits_within", lambda *sizes: compared.append(sizes))
    cluster = Cluster(job(pods=template(0, limits={"cpu": "1m"}), parallelism=100))
    for number in range(100):
        cluster.pod(f"pod-{number}", {"cpu": "1m"})
    assert len(cluster.admit().seated()) == len(compared) == 100
