"""Small manifests of the work that people submit with kubectl."""

import copy

from graphql_api.base.documents import merged
from graphql_api.base.names import new_id


def container(limits=None, name="main", **resources):
    resources |= {"limits": limits} if limits else {}
    return {"name": name, "image": "example.com/other", "resources": resources}


def work(resource, namespace="team", limits=None, *, pod=None, metadata=None, **spec):
    """Its last template has the `limits`, and `pod` in its spec. The rest is merged in on top."""
    plain = {"spec": {"containers": [container()], "restartPolicy": "Never"}}
    last = merged(plain, {"spec": {"containers": [container(limits)], **(pod or {})}})
    manifest = {
        **resource.header,
        "metadata": {"name": f"work-{new_id(6)}", "namespace": namespace, **(metadata or {})},
        "spec": merged(_specs(plain, last)[resource.kind], spec),
    }
    return copy.deepcopy(manifest)


def controlled_by(owner):
    """Metadata that names an owner."""
    name, uid = owner["metadata"]["name"], owner["metadata"].get("uid", "made-up")
    header = {key: owner[key] for key in ("apiVersion", "kind")}
    return {"ownerReferences": [{**header, "name": name, "uid": uid, "controller": True}]}


def _specs(plain, last):
    labels = {"app": new_id(6)}
    lasting = merged(last, {"metadata": {"labels": labels}, "spec": {"restartPolicy": None}})
    replicas = {"selector": {"matchLabels": labels}, "template": lasting}
    ray = {
        "headGroupSpec": {"template": plain},
        "workerGroupSpecs": [{"groupName": "workers", "replicas": 1, "template": last}],
    }

    def roles(first):
        return {first: {"template": plain}, "Worker": {"replicas": 1, "template": last}}

    return {
        "Pod": last["spec"],
        "Job": {"template": last},
        "JobSet": {"replicatedJobs": [{"name": "main", "template": {"spec": {"template": last}}}]},
        "RayCluster": ray,
        "RayJob": {"shutdownAfterJobFinishes": True, "rayClusterSpec": ray},
        "PyTorchJob": {"pytorchReplicaSpecs": roles("Master")},
        "TFJob": {"tfReplicaSpecs": roles("Chief")},
        "MPIJob": {"mpiReplicaSpecs": roles("Launcher")},
        "Deployment": replicas,
        "StatefulSet": replicas,
        "DaemonSet": replicas,
        "CronJob": {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": last}}},
    }
