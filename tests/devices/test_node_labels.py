from graphql_api.base.quantities import MIB
from graphql_api.devices.model import Taint
from graphql_api.devices.nodes import decode_node
from tests.builders import GPU, K80, T4, cases, node

GKE = "cloud.google.com/gke-accelerator"
PRODUCT, COUNT, REPLICAS = (f"{GPU}.{key}" for key in ("product", "count", "replicas"))
TWO_SLICED_T4S = {PRODUCT: "Tesla-T4", COUNT: "2", REPLICAS: "2"}


def test_each_gpu_becomes_a_device():
    devices = node("n1", K80, 3).devices
    assert len({device.id for device in devices}) == 3
    (card,) = {device.type.card for device in devices}
    assert (card.model, card.model_class, card.memory) == ("Tesla-K80", K80, 11441 * MIB)
    assert (PRODUCT, "Tesla-K80") in card.labels


@cases(
    "labels, resource, name",
    {
        "GKE names the model": ({GKE: "nvidia-tesla-t4"}, GPU, T4),
        "feature discovery knows best": ({PRODUCT: "Tesla-K80", "accelerator": "t4"}, GPU, K80),
        "no label, no model": ({}, GPU, None),
        "more cards than described means a mix": ({PRODUCT: "Tesla-T4", COUNT: "2"}, GPU, None),
        "fewer means that one is unhealthy": ({PRODUCT: "Tesla-T4", COUNT: "8"}, GPU, T4),
        "time slices are no mix": (TWO_SLICED_T4S, GPU, T4),
        "renamed time slices keep their model": (TWO_SLICED_T4S, f"{GPU}.shared", T4),
        "odd numbers are ignored": ({GKE: "t4", COUNT: "x", f"{GPU}.memory": "16Gi"}, GPU, T4),
        "a MIG slice is not its parent": (
            {PRODUCT: "NVIDIA-A100"},
            "nvidia.com/mig-1g.5gb",
            "nvidia.a100.mig.1g.5gb",
        ),
        "nor is one of GKE's partitions": (
            {GKE: "nvidia-tesla-a100", "cloud.google.com/gke-gpu-partition-size": "1g.5gb"},
            GPU,
            "nvidia.a100.mig.1g.5gb",
        ),
        "NVIDIA's labels say nothing of AMD's cards": ({PRODUCT: "Tesla-T4"}, "amd.com/gpu", None),
    },
)
def test_the_model_of_four_devices(labels, resource, name):
    devices = node(labels=labels, offers={resource: "4"}).devices
    assert [device.type.card.model_class for device in devices] == [name] * 4


def test_only_cards_are_devices_and_an_odd_resource_hides_nothing():
    offers = {f"{GPU}cores": "100", f"{GPU}mem": "16000", "example.com/odd": "lots"}
    decoded = node(card=T4, gpus=1, cpu="3920m", offers=offers)
    assert [device.type.resource for device in decoded.devices] == [GPU]
    assert decoded.allocatable["cpu"] == 3920


def test_the_state_of_a_node():
    decoded = node(
        ready="Unknown", unschedulable=True, taints=[{"key": "k", "effect": "NoExecute"}]
    )
    assert (decoded.ready, decoded.cordoned) == (False, True)
    assert decoded.taints == (Taint("k", "", "NoExecute"),)


def test_a_node_that_has_only_just_registered_is_not_ready():
    assert not decode_node({"metadata": {"name": "new"}}).ready
