"""The pod of an everyday job, as Moorage writes it."""

import uuid

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Demand, Spot
from graphql_api.install.cluster import CATALOG_NAMESPACE
from graphql_api.pods.manifest import Supplies, pod_manifest
from graphql_api.pods.template import HOME, Attachment, Template
from graphql_api.workloads.decision import Placement
from graphql_api.workloads.model import Attempt, PodRecord, Status, Workload
from graphql_api.workloads.spec import Party, PodSet, WorkloadKind, WorkloadSpec

_MOUNTS = {"home": HOME, "video": "/project/video", "clips": "/datasets/clips"}
_TEMPLATE = Template(
    image="registry.example.org/pytorch:2.9",
    command="python train.py --epochs 10",
    variables={"LEARNING_RATE": "0.001"},
    attachments=tuple(
        Attachment(
            name=name,
            source={"persistentVolumeClaim": {"claimName": name}},
            mount_path=path,
            links={} if path == HOME else {f"{HOME}/{name}": path},
        )
        for name, path in _MOUNTS.items()
    ),
)
_SUPPLIES = Supplies(claims={name: name for name in _MOUNTS})


def job_pod(key: int, demand: Demand, spot: Spot, fleet: Fleet) -> Document:
    spec = WorkloadSpec(
        kind=WorkloadKind.JOB,
        owner=Party(str(uuid.uuid4()), "user"),
        group=Party(str(uuid.uuid4()), "video"),
        namespace=CATALOG_NAMESPACE,
        pod_sets=(PodSet("main", 1, demand, demand.requests, _TEMPLATE.encode()),),
    )
    workload = Workload(id=f"job-{key}", spec=spec, created_at=utc_now(), status=Status())
    pod = PodRecord(f"job-{key}-1-main-0", Placement("main", 0, spot))
    attempt = Attempt(
        number=1, queue=None, pods=(pod,), charges=demand.requests, roles=(), admitted_at=utc_now()
    )
    return pod_manifest(workload, attempt, pod, _SUPPLIES, fleet)
