from dataclasses import replace

from graphql_api.base.documents import dig, merged
from graphql_api.catalog.uai_volumes import UaiVolume
from graphql_api.devices.constraints import REQUIRED_TERMS
from graphql_api.devices.fleet import Fleet
from graphql_api.pods.manifest import Supplies, pod_manifest
from graphql_api.pods.template import Attachment
from graphql_api.uai import objects
from graphql_api.uai.pod import uai_pod
from graphql_api.uai.standing import standing_of
from tests.builders import NOW, cases
from tests.support.uais import variables_of
from tests.uai.instances import NODES, OPTIONS, running, starting, uai, waiting
from tests.workloads.test_transitions import EVICTED, PULLING, RUNNING, seen, told

READY = seen("RUNNING", address="127.0.0.9")


def pod_of(workload):
    attempt = workload.attempt
    plain = pod_manifest(workload, attempt, attempt.pods[0], Supplies(), Fleet())
    return uai_pod(uai(workload), plain, ["key one", "key $two"], OPTIONS)


def volume(name, path, **source):
    return UaiVolume(volume_name=name, mount_path=path, source=source, read_only=False)


def test_a_replaced_pod_has_the_same_deadlines_and_less_time():
    first = running(is_public=True)
    pods = [pod_of(first), pod_of(starting(told(first, EVICTED), 400))]
    assert [pod["spec"]["activeDeadlineSeconds"] for pod in pods] == [1002, 602]
    for variables in map(variables_of, pods):
        moments = (variables[f"MOORAGE_UAI_{each}_AT"] for each in ("SOFT", "WARNING", "HARD"))
        assert [int(each) - NOW.timestamp() for each in moments] == [100, 940, 1000]
        assert variables["UAS_PUBKEY"] == "key one\nkey $$two"
    assert "MOORAGE_UAI_SOFT_AT" not in variables_of(pod_of(running()))


def test_a_pod_restarts_keeps_its_secrets_modes_and_has_no_token():
    spec = pod_of(starting())["spec"]
    assert (spec["restartPolicy"], spec["automountServiceAccountToken"]) == ("OnFailure", False)
    assert "fsGroup" not in spec["securityContext"]
    [term] = dig(spec, "affinity", *REQUIRED_TERMS)
    assert term["matchFields"][0]["values"] == ["n1"]
    assert term["matchExpressions"] == NODES["matchExpressions"]


def test_volumes_never_share_a_name_a_path_or_a_claim():
    claim = {"persistentVolumeClaim": {"claimName": "homes"}}
    volumes = (
        volume("shm", "/a", emptyDir={}),
        volume("host-key", "/dev/shm/", emptyDir={}),
        volume("homes", "/home", **claim),
        volume("again", "/users", **claim),
    )
    spec = pod_of(starting(volumes=volumes))["spec"]
    mounts = {each["mountPath"]: each["name"] for each in spec["containers"][0]["volumeMounts"]}
    sources = {each["name"]: each for each in spec["volumes"]}
    assert list(mounts) == ["/a", "/dev/shm", "/etc/moorage/ssh", "/home", "/users"]
    assert len(spec["volumes"]) == 4
    assert sources.keys() == set(mounts.values())
    assert mounts["/home"] == mounts["/users"]
    assert sources[mounts["/etc/moorage/ssh"]]["secret"]["defaultMode"] == 0o400


def test_links_to_datasets_are_made_before_the_entry_point_runs():
    links = {"/home/jovyan/datasets": "/datasets"}
    data = Attachment(name="d", source={"emptyDir": {}}, mount_path="/datasets/d", links=links)
    spec = pod_of(starting(attachments=(data,)))["spec"]
    [linker], [main] = spec["initContainers"], spec["containers"]
    assert "command" not in main
    assert linker["volumeMounts"] == main["volumeMounts"]
    assert "/home/jovyan" in {each["mountPath"] for each in main["volumeMounts"]}


@cases(
    "node_address, news, connect_string",
    {
        "a balancer without an address": (None, {}, None),
        "with an address": (None, {"ip": "127.0.0.7"}, "ssh ada@127.0.0.7"),
        "with only a name": (None, {"hostname": "lb.example.com"}, "ssh ada@lb.example.com"),
        "a node port": ("nodes.example.com", {}, "ssh ada@nodes.example.com -p 31000"),
    },
)
def test_a_public_uais_address(node_address, news, connect_string):
    public = uai(running(is_public=True))
    notes = {"example.com/hostname": "{name}.example.com"}
    options = replace(OPTIONS, node_address=node_address, service_annotations=notes)
    service = objects.service(public, options)
    assert service["metadata"]["annotations"] == {"example.com/hostname": "desk.example.com"}
    service["spec"]["ports"][0]["nodePort"] = 31000
    served = {"metadata": {"uid": "s"}, "status": {"loadBalancer": {"ingress": [news]}}}
    seen_service = objects.decode_service(merged(service, served))
    standing = standing_of(public, lambda _: READY, seen_service, node_address)
    assert standing.connect_string == connect_string


@cases(
    "workload, pod, status, reason",
    {
        "in the queue": (waiting(), None, "Pending", None),
        "without a pod": (starting(), None, "Pending", None),
        "pulling": (starting(), PULLING, "Waiting", "ImagePullBackOff"),
        "not listening": (running(), RUNNING, "Running: Not Ready", "ContainersNotReady"),
        "listening": (running(), READY, "Running: Ready", None),
        "crashed": (running(), seen("RUNNING", reason="CrashLoop"), "Waiting", "CrashLoop"),
        "on a silent node": (
            told(running(), READY, up=False),
            READY,
            "Running: Not Ready",
            "NodeNotReady",
        ),
    },
)
def test_status(workload, pod, status, reason):
    standing = standing_of(uai(workload), lambda _: pod, None, None)
    assert (standing.status.value, standing.reason) == (status, reason)
    assert (standing.pod_address is not None) == (status == "Running: Ready")


def test_it_is_as_well_as_its_best_replica():
    queued, ready = waiting(), running()
    pods = {id(ready): READY}
    standing = standing_of(uai(queued, ready), lambda each: pods.get(id(each)), None, None)
    assert (standing.status.value, standing.ready_replicas) == ("Running: Ready", 1)
