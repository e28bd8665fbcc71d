import re
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.names import DNS_LABEL, LABEL_VALUE
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Spot
from graphql_api.pods.manifest import Supplies, pod_manifest
from graphql_api.pods.template import Attachment, Template
from graphql_api.workloads.spec import Use
from tests.builders import GPU, admitted, cases, demand, job, queued, seeded

SUPPLIES = Supplies({"pull": "copy-of-pull"}, {"dataset-data": "mirror-of-pv-1"})
DATA = Attachment(
    name="my.data",
    roles=("read", "write"),
    is_writable=True,
    write_role="write",
    source={"persistentVolumeClaim": {"claimName": "dataset-data"}},
    mount_path="/datasets/my.data",
)


def built(spec=None, *, roles=("read",), **template):
    """The pod's metadata, its spec, and its container."""
    spec = spec or job()
    pods = replace(spec.pod_sets[0], template=Template(image="base:1", **template).encode())
    uses = tuple(Use("dataset", "d", role, required=False) for role in DATA.roles)
    spec = replace(spec, pod_sets=(pods,), uses=uses)
    workload = admitted(queued(spec), Spot("n1"), roles=frozenset(roles))
    pod = pod_manifest(workload, workload.attempt, workload.attempt.pods[0], SUPPLIES, Fleet())
    return pod["metadata"], pod["spec"], pod["spec"]["containers"][0]


def environment(container):
    return {each["name"]: each["value"] for each in container["env"]}


def test_the_scheduler_binds_it_and_nothing_restarts_or_evicts_it():
    metadata, spec, _ = built(job(deadline_seconds=60))
    assert "nodeName" not in spec
    assert "nodeAffinity" in spec["affinity"]
    assert (spec["restartPolicy"], spec["activeDeadlineSeconds"]) == ("Never", 60)
    assert metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    assert metadata["annotations"]["karpenter.sh/do-not-disrupt"] == "true"


def test_it_gets_no_token_and_no_service_links_and_keeps_the_images_command():
    _, spec, container = built()
    assert (spec["automountServiceAccountToken"], spec["enableServiceLinks"]) == (False, False)
    assert "command" not in container


def test_it_asks_for_what_was_charged():
    *_, container = built(job(demand(2), limits={"cpu": 1500}))
    assert container["resources"] == {
        "requests": {"cpu": "1", "memory": "1Gi", GPU: "2"},
        "limits": {"cpu": "1500m", "memory": "1Gi", GPU: "2"},
    }


@cases(
    "need, visible",
    {
        "no GPU sees none": (demand(), "none"),
        "nor does another vendor's": (demand(1, resource="amd.com/gpu"), "none"),
        "NVIDIA's plugin decides for its own": (demand(1), None),
    },
)
def test_neither_a_user_nor_a_dataset_sets_reserved_variables(need, visible):
    forged = {"NVIDIA_VISIBLE_DEVICES": "all", "MOORAGE_WORKLOAD": "other"}
    dataset = Attachment(name="env", roles=("read",), variables={**forged, "A": "dataset"})
    *_, container = built(job(need), variables={**forged, "A": "user"}, attachments=(dataset,))
    found = environment(container)
    assert [found.get(name) for name in (*forged, "A")] == [visible, "w1", "user"]


@seeded(30)
@given(st.lists(st.sampled_from(["$", "$$", "$(A)", "(A)", "'x"]), min_size=1).map("".join))
def test_text_survives_the_kubelets_expansion(text):
    *_, container = built(command=text, variables={"B": text})
    for sent in (container["command"][-1], environment(container)["B"]):
        assert re.sub(r"\$(\$|\(A\))", lambda m: "$" if m[1] == "$" else "expanded", sent) == text


def test_any_name_gives_valid_labels():
    metadata, *_ = built(job(user="f:ldap:Zoë " * 20))
    assert all(map(LABEL_VALUE.allows, metadata["labels"].values()))


@cases(
    "attachment, roles, read_only",
    {
        "a reader reads": (DATA, ["read"], [True]),
        "a writer writes": (DATA, ["write"], [False]),
        "a later grant to write adds nothing": (
            replace(DATA, is_writable=False),
            ["write"],
            [True],
        ),
        "a lost grant mounts nothing": (DATA, [], []),
    },
)
def test_a_dataset_follows_the_grants_at_admission(attachment, roles, read_only):
    *_, container = built(roles=roles, attachments=(attachment,))
    mounts = [each for each in container["volumeMounts"] if each["mountPath"] == DATA.mount_path]
    assert [each["readOnly"] for each in mounts] == read_only


def test_one_store_is_one_volume_under_its_name_in_the_pods_namespace():
    second = replace(DATA, name="again", mount_path="/again")
    _, spec, container = built(attachments=(DATA, second), pull_secret="pull")
    (volume,) = [each for each in spec["volumes"] if "persistentVolumeClaim" in each]
    assert volume["persistentVolumeClaim"] == {"claimName": "mirror-of-pv-1", "readOnly": True}
    assert DNS_LABEL.allows(volume["name"])
    assert [each["name"] for each in container["volumeMounts"]].count(volume["name"]) == 2
    assert spec["imagePullSecrets"] == [{"name": "copy-of-pull"}]
