"""Every kind of definition, each with a small spec that is valid."""

from graphql_api.catalog.datasets import Storage, dataset_kind
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.catalog.uai_classes import UAI_CLASSES
from graphql_api.catalog.uai_volumes import UAI_VOLUMES
from graphql_api.devices.classes import RESOURCE_CLASSES
from graphql_api.devices.sources.described import EXTENDED_RESOURCES
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.quota.trees import QUOTA_TREES
from tests.builders import cases

every_kind = cases(
    "kind, valid",
    {
        "instance types": (INSTANCE_TYPES, {"limits.cpu": 1, "limits.memory": "1G"}),
        "images": (IMAGES, {"url": "base"}),
        "datasets": (dataset_kind(Storage(None, 1)), {"type": "pv"}),
        "UAI classes": (UAI_CLASSES, {"image": "base"}),
        "UAI volumes": (
            UAI_VOLUMES,
            {"volumeName": "v", "mountPath": "/v", "source": {"emptyDir": {}}},
        ),
        "sync sets": (
            SYNC_SETS,
            {
                "group": "g",
                "stages": [{"name": "a", "roles": [{"instanceType": "s", "image": "i"}]}],
            },
        ),
        "quota trees": (QUOTA_TREES, {"root": {"name": "r"}}),
        "resource classes": (RESOURCE_CLASSES, {"memoryShare": "1Gi"}),
        "extended resources": (EXTENDED_RESOURCES, {"nodeName": "n"}),
    },
)
