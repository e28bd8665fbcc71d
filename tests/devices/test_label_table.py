"""Each built-in source of labels, with values as that source spells them."""

from graphql_api.base.quantities import GIB, MIB
from tests.builders import GPU, K80, P100, T4, cases, node

A100, SLICE = "nvidia.a100", "nvidia.a100.mig.1g.5gb"
MIG, GKE = "nvidia.com/mig-1g.5gb", "cloud.google.com/gke-"


def under(prefix, **labels):
    return {prefix + name.replace("_", "-"): str(value) for name, value in labels.items()}


def discovered(product, **labels):
    return under(f"{GPU}.", product=product, **labels)


def devices(labels, resource=GPU):
    return node(labels=labels, offers={resource: "4"}).devices


@cases(
    "labels, resource, name, memory",
    {
        "feature discovery": (discovered("Tesla-T4", memory=15109), GPU, T4, 15109 * MIB),
        "without its memory label": (discovered("NVIDIA-A100-SXM4-80GB"), GPU, A100, None),
        "MIG single": (
            discovered("A100-SXM4-40GB-MIG-1g.5gb", memory=4864),
            GPU,
            SLICE,
            4864 * MIB,
        ),
        "MIG mixed": (
            discovered("A100-SXM4-40GB", memory=40960, count=1) | under(f"{MIG}.", memory=4864),
            MIG,
            SLICE,
            4864 * MIB,
        ),
        "GKE": (under(GKE, accelerator="nvidia-tesla-a100"), GPU, A100, None),
        "Karpenter": (
            under("karpenter.k8s.aws/instance-gpu-", name="a10g", memory=24576),
            GPU,
            "nvidia.a10g",
            24 * GIB,
        ),
        "EKS Auto Mode": (under("eks.amazonaws.com/instance-gpu-", name="t4"), GPU, T4, None),
        "an EC2 machine": ({"node.kubernetes.io/instance-type": "g4dn.12xlarge"}, GPU, T4, None),
        "an unknown one": ({"node.kubernetes.io/instance-type": "z9.large"}, GPU, None, None),
        "AKS": ({"karpenter.azure.com/sku-gpu-name": "A100"}, GPU, A100, None),
        "AKS's vendor alone": ({"kubernetes.azure.com/accelerator": "nvidia"}, GPU, None, None),
        "ACK, whose memory has a unit": (
            under("aliyun.accelerator/nvidia_", name="Tesla-P100-PCIE-16GB", mem="16276MiB"),
            GPU,
            P100,
            16276 * MIB,
        ),
        "a label by hand": ({"accelerator": "nvidia-tesla-k80"}, GPU, K80, None),
        "AMD": (
            under("amd.com/gpu.", product_name="AMD_Instinct_MI300X_OAM", vram="192G"),
            "amd.com/gpu",
            "amd.instinct.mi300x",
            192 * GIB,
        ),
        "AMD's older prefix": (
            under("beta.amd.com/gpu.", product_name="Instinct_MI210"),
            "amd.com/gpu",
            "amd.instinct.mi210",
            None,
        ),
        "AMD's partitions": ({}, "amd.com/cpx_nps4", "amd.cpx.nps4", None),
        "Intel, whose memory is the node's": (
            {"gpu.intel.com/product": "Flex_170", "gpu.intel.com/memory.max": "68719476736"},
            "gpu.intel.com/i915",
            "intel.flex.170",
            None,
        ),
        "Intel's newer driver": ({}, "gpu.intel.com/xe", None, None),
    },
)
def test_gpus(labels, resource, name, memory):
    cards = [device.type.card for device in devices(labels, resource)]
    assert [(c.kind, c.model_class, c.memory, c.is_uncertain) for c in cards] == [
        ("gpu", name, memory, False)
    ] * 4


@cases(
    "resource, kind, holders",
    {
        "RDMA counts slots on one adapter": ("rdma/hca_shared_devices_a", "infiniband", [4]),
        "Xilinx": ("xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_3_1-0", "fpga", [1] * 4),
        "an Intel region": ("fpga.intel.com/region-ce48", "fpga", [1] * 4),
        "an Intel function": ("fpga.intel.com/af-d84", "fpga", [1] * 4),
        "Intel's millicores are no cards": ("gpu.intel.com/millicores", None, []),
        "nor its tiles": ("gpu.intel.com/tiles", None, []),
        "nor ACK's GiB": ("aliyun.com/gpu-mem", None, []),
    },
)
def test_other_resources(resource, kind, holders):
    found = [(each.type.card.kind, each.most_holders) for each in devices({}, resource)]
    assert found == [(kind, count) for count in holders]


@cases(
    "labels, resource, is_slot",
    {
        "one replica is no sharing": (discovered("Tesla-T4", replicas=1), GPU, False),
        "time-slicing": (discovered("Tesla-T4-SHARED", count=1, replicas=4), GPU, True),
        "under a name of its own": (discovered("Tesla-T4"), f"{GPU}.shared", True),
        "GKE's": (under(GKE, accelerator="t4", max_shared_clients_per_gpu=2), GPU, True),
    },
)
def test_time_slices(labels, resource, is_slot):
    found = [(d.type.card.model_class, d.type.is_slot) for d in devices(labels, resource)]
    assert found == [(T4, is_slot)] * 4


@cases(
    "labels",
    {
        "feature discovery": discovered("Tesla-T4", count=3, memory=15360),
        "with time slices": discovered("Tesla-T4", count=1, replicas=2),
    },
)
def test_more_cards_than_described_are_uncertain(labels):
    cards = {device.type.card for device in devices(labels)}
    assert [(c.is_uncertain, c.model, c.memory) for c in cards] == [(True, None, None)]


def test_an_invalid_mig_set_up_takes_no_work():
    assert all(device.problem for device in devices(discovered("A100-SXM4-40GB-MIG-INVALID")))
