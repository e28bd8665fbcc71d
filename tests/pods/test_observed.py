"""Pods as a real kubelet, scheduler and controller manager leave them."""

from graphql_api.pods import labels
from graphql_api.pods.observed import Origin, decode_pod
from tests.builders import NOW, cases

OURS = {labels.WORKLOAD: "w1", labels.ATTEMPT: "2"}
RUNS = {"running": {}}


def pod(phase, state=None, *, marks=OURS, grace=None, target=None, **status):
    metadata = {"name": "p", "uid": "u", "labels": marks}
    if grace is not None:
        metadata |= {"deletionTimestamp": NOW.isoformat(), "deletionGracePeriodSeconds": grace}
    if state:
        status["containerStatuses"] = [{"name": "main", "state": state}]
    if target:
        status["conditions"] = [{"type": "DisruptionTarget", "status": "True", "reason": target}]
    spec = {"nodeName": "n1", "containers": [{"name": "main"}]}
    return {"metadata": metadata, "spec": spec, "status": {"phase": phase, **status}}


def ended(code, reason=None):
    return {
        "terminated": {"exitCode": code, "reason": reason or ("Error" if code else "Completed")}
    }


@cases(
    "document, reason, exit_code",
    {
        "it runs": (pod("Running", RUNS), None, None),
        "its image is missing": (
            pod("Pending", {"waiting": {"reason": "ErrImagePull"}}),
            "ErrImagePull",
            None,
        ),
        "it succeeds": (pod("Succeeded", ended(0)), None, 0),
        "it fails": (pod("Failed", ended(3)), "Error", 3),
        "it cannot be executed": (pod("Failed", ended(128, "StartError")), "StartError", 128),
        "it is out of memory": (pod("Failed", ended(137, "OOMKilled")), "OOMKilled", 137),
        "it is out of time": (
            pod("Failed", ended(143), reason="DeadlineExceeded"),
            "DeadlineExceeded",
            143,
        ),
        "its phase is not yet final": (pod("Running", ended(1)), None, None),
        "an eviction is only announced": (
            pod("Running", RUNS, target="EvictionByEvictionAPI"),
            None,
            None,
        ),
        "it is cleared away after success": (pod("Succeeded", ended(0), grace=0), None, 0),
        "it is cleared away after failure": (pod("Failed", ended(1), grace=0), "Error", 1),
        "it is cleared away after OOM": (
            pod("Failed", ended(137, "OOMKilled"), grace=0),
            "OOMKilled",
            137,
        ),
    },
)
def test_what_is_the_programs_own_doing(document, reason, exit_code):
    seen = decode_pod(document).sighting
    assert (seen.disrupted, seen.reason, seen.exit_code) == (False, reason, exit_code)


BY_KUBELET = "TerminationByKubelet"


@cases(
    "document, reason",
    {
        "node pressure": (
            pod("Failed", ended(137), reason="Evicted", target=BY_KUBELET),
            "Evicted",
        ),
        "a rejection": (pod("Failed", reason="OutOfnvidia.com/gpu"), "OutOfnvidia.com/gpu"),
        "a shutdown": (
            pod("Failed", ended(143), reason="Terminated", target=BY_KUBELET),
            "Terminated",
        ),
        "a shutdown met with exit 0": (pod("Succeeded", ended(0), target=BY_KUBELET), "Evicted"),
        "a sudden reboot": (pod("Failed", ended(255, "Unknown")), "PodLost"),
        "a lost container": (pod("Failed", ended(137, "ContainerStatusUnknown")), "PodLost"),
        "a drain": (pod("Running", RUNS, grace=30, target="EvictionByEvictionAPI"), "Evicted"),
        "preemption": (pod("Running", RUNS, grace=30, target="PreemptionByScheduler"), "Preempted"),
        "a deleted node": (pod("Failed", RUNS, target="DeletionByPodGC"), "Evicted"),
        "a deletion": (pod("Running", RUNS, grace=30), "PodDeleted"),
        "a deletion met with exit 0": (pod("Succeeded", ended(0), grace=30), "PodDeleted"),
        "a forced deletion": (pod("Running", RUNS, grace=0), "PodDeleted"),
        "the kubelet's last word on a deletion": (pod("Failed", ended(143), grace=0), "PodDeleted"),
        "the same, after the grace period": (pod("Failed", ended(137), grace=0), "PodDeleted"),
    },
)
def test_what_is_the_clusters_doing(document, reason):
    seen = decode_pod(document).sighting
    assert (seen.disrupted, seen.reason) == (True, reason)


@cases(
    "policy, main, exit_code",
    {
        "a failed init container is the cause": (None, {"waiting": {}}, 143),
        "an injected sidecar that was stopped is not": ("Always", ended(3), 3),
    },
)
def test_init_containers(policy, main, exit_code):
    document = pod("Failed", main, initContainerStatuses=[{"name": "i", "state": ended(143)}])
    document["spec"]["initContainers"] = [{"name": "i", "restartPolicy": policy}]
    assert decode_pod(document).sighting.exit_code == exit_code


def test_the_schedulers_complaint_is_kept_short_and_storable():
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    condition |= {"message": "\0full " * 999, "lastTransitionTime": "2030-01-01T00:00:00Z"}
    seen = decode_pod(pod("Pending", conditions=[condition])).sighting
    assert (seen.reason, seen.unschedulable_since) == ("Unschedulable", NOW)
    assert seen.message.startswith("full full")
    assert len(seen.message) <= 1000


def test_a_pod_takes_up_room_until_it_has_ended():
    assert decode_pod(pod("Running", RUNS, grace=30)).footprint.is_terminating
    assert decode_pod(pod("Unknown")).footprint.node == "n1"
    assert decode_pod(pod("Succeeded", ended(0))).footprint is None


def test_only_well_formed_labels_make_a_pod_ours():
    assert decode_pod(pod("Pending")).origin == Origin("w1", 2)
    assert decode_pod(pod("Pending", marks={**OURS, labels.ATTEMPT: "x"})).origin is None


def test_a_notebook_of_primehubs_is_charged_to_its_user_and_group():
    marks = {"primehub.io/user": "escaped-zo-c3-ab", "primehub.io/group": "escaped--4cab-5f1"}
    footprint = decode_pod(pod("Running", marks=marks)).footprint
    assert (footprint.user, footprint.group) == ("zoë", "Lab_1")


def test_a_container_that_never_started_has_no_exit_code():
    document = pod("Failed", ended(137, "ContainerStatusUnknown"), grace=30)
    assert decode_pod(document).sighting.exit_code is None


def test_a_pod_that_has_lost_its_labels_is_known_by_its_name():
    document = pod("Running", RUNS, marks={})
    document["metadata"]["name"] = "job-bcdfghjklmnp-3-main-0"
    assert decode_pod(document).origin == Origin("job-bcdfghjklmnp", 3)


@cases(
    "message, disagrees",
    {
        "the node is full": ("0/1 nodes are available: 1 Insufficient cpu.", True),
        "a claim has yet to bind": ("pod has unbound immediate PersistentVolumeClaims.", False),
    },
)
def test_when_the_scheduler_disagrees_about_the_node(message, disagrees):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    condition |= {"message": message, "lastTransitionTime": NOW.isoformat()}
    seen = decode_pod(pod("Pending", conditions=[condition])).sighting
    assert (seen.reason, seen.unschedulable_since) == ("Unschedulable", NOW if disagrees else None)


def test_a_held_pod_stands_for_itself_even_with_a_name_like_moorages():
    held = pod("Running", marks={labels.HELD: "Pod"})
    held["metadata"]["name"] = "web-bcdfghjkmnpq-1-main-0"
    assert decode_pod(held).origin
    assert decode_pod(held).job == "u"
