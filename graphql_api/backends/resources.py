"""Where each kind of Kubernetes object is served."""

from dataclasses import dataclass
from urllib.parse import quote

from graphql_api.base.documents import Document, dig

OWN_VERSION = "moorage.dev/v1alpha1"


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        """Without a namespace: a cluster-wide object, or the objects of all namespaces."""
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        item = f"/{quote(name, safe='')}" if name else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}{item}"

    @property
    def header(self) -> dict[str, str]:
        """The two keys that open every manifest of this kind."""
        return {"apiVersion": self.api_version, "kind": self.kind}


CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
DAEMON_SETS = Resource("apps/v1", "DaemonSet", "daemonsets")
EVENTS = Resource("v1", "Event", "events")
INGRESSES = Resource("networking.k8s.io/v1", "Ingress", "ingresses")
NAMESPACES = Resource("v1", "Namespace", "namespaces")
NETWORK_POLICIES = Resource("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
NODES = Resource("v1", "Node", "nodes")
PODS = Resource("v1", "Pod", "pods")
SECRETS = Resource("v1", "Secret", "secrets")
SERVICES = Resource("v1", "Service", "services")
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes")

_MANAGED_BY = "app.kubernetes.io/managed-by"
# The label of the objects that Moorage makes, and so may change or delete.
MANAGED = {_MANAGED_BY: "moorage"}


def moorage_resource(kind: str, plural: str) -> Resource:
    return Resource(OWN_VERSION, kind, plural)


def is_managed(manifest: Document | None) -> bool:
    return bool(dig(manifest, "metadata", "labels", _MANAGED_BY) == MANAGED[_MANAGED_BY])


def owned_by(resource: Resource, owner: Document) -> list[Document]:
    """Owner references, so that Kubernetes removes an object when `owner` goes."""
    return [{**resource.header, **{key: owner["metadata"][key] for key in ("name", "uid")}}]
