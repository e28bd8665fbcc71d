"""What makes a pod a notebook: a Service, perhaps an Ingress, and a token."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from graphql_api.backends.resources import (
    INGRESSES,
    MANAGED,
    NETWORK_POLICIES,
    SECRETS,
    SERVICES,
    Resource,
    owned_by,
)
from graphql_api.base.documents import Document
from graphql_api.catalog.secrets import encoded
from graphql_api.pods import labels
from graphql_api.pods.template import Template
from graphql_api.workloads.model import Workload

PORT = 8888
TOKEN_VARIABLE = "JUPYTER_TOKEN"
COMMAND = f"exec jupyter lab --ip=0.0.0.0 --port={PORT} --no-browser --allow-root"


@dataclass(frozen=True, kw_only=True)
class Notebooks:
    """Each has a host of its own, so that one user's pages cannot script another's."""

    # Such as "https://*.notebooks.example.com". Without one, there is no Ingress.
    url_pattern: str | None
    ingress_class: str | None
    ingress_namespace: str

    def url(self, workload: Workload) -> str | None:
        token = Template.decode(workload.spec.pod_sets[0].template).notebook_token
        if token is None or workload.is_final:
            return None
        inside = f"http://{workload.id}.{workload.spec.namespace}.svc:{PORT}"
        return f"{self._origin(workload) or inside}/lab?token={token}"

    def service(self, workload: Workload) -> Document:
        ports = [{"name": "http", "port": PORT}]
        spec = {"selector": {labels.WORKLOAD: workload.id}, "ports": ports}
        return {**SERVICES.header, "metadata": _metadata(workload), "spec": spec}

    def dependants(
        self, workload: Workload, token: str, service: Document
    ) -> list[tuple[Resource, Document]]:
        """The Service owns them, so they go when it does."""
        bodies: dict[Resource, Document] = {SECRETS: {"data": {TOKEN_VARIABLE: encoded(token)}}}
        if origin := self._origin(workload):
            bodies[INGRESSES] = {"spec": self._ingress(workload, origin)}
            bodies[NETWORK_POLICIES] = {"spec": self._policy(workload)}
        metadata = {**_metadata(workload), "ownerReferences": owned_by(SERVICES, service)}
        return [
            (kind, {**kind.header, "metadata": metadata, **body}) for kind, body in bodies.items()
        ]

    def _origin(self, workload: Workload) -> str | None:
        return self.url_pattern.replace("*", workload.id).rstrip("/") if self.url_pattern else None

    def _ingress(self, workload: Workload, origin: str) -> Document:
        address = urlsplit(origin)
        backend = {"service": {"name": workload.id, "port": {"number": PORT}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        spec: Document = {"rules": [{"host": address.hostname, "http": {"paths": paths}}]}
        if address.scheme == "https":
            # With no secret named, the controller uses its default, wildcard certificate.
            spec["tls"] = [{"hosts": [address.hostname]}]
        if self.ingress_class:
            spec["ingressClassName"] = self.ingress_class
        return spec

    def _policy(self, workload: Workload) -> Document:
        controller = {"matchLabels": {"kubernetes.io/metadata.name": self.ingress_namespace}}
        return {
            "podSelector": {"matchLabels": {labels.WORKLOAD: workload.id}},
            "ingress": [{"from": [{"namespaceSelector": controller}], "ports": [{"port": PORT}]}],
        }


def _metadata(workload: Workload) -> Document:
    marks = {**MANAGED, labels.WORKLOAD: workload.id}
    return {"name": workload.id, "namespace": workload.spec.namespace, "labels": marks}
