"""What a UAI has besides pods: a Service, which owns a Secret and a NetworkPolicy. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass

from graphql_api.backends.resources import NETWORK_POLICIES, SECRETS, SERVICES, owned_by
from graphql_api.base.documents import Document, dig
from graphql_api.catalog.secrets import encoded
from graphql_api.catalog.uai_classes import BROKER_NAMESPACE, SSH_PORT
from graphql_api.uai.marks import BROKER, UAI, labels_of
from graphql_api.uai.model import Uai
from graphql_api.uai.options import UaiOptions

HOST_KEY = "ssh_host_ed25519_key"
TOKEN = "token"


@dataclass(frozen=True)
class SeenService:
    uid: str
    uai_id: str
    # None while a load balancer has none, and for node ports, whose address only the site knows.
    host: str | None
    # From each port of the pod to the one at that address.
    ports: Mapping[int, int]
    has_node_ports: bool
    is_deleted: bool


def decode_service(service: Document) -> SeenService:
    metadata, spec = service["metadata"], service["spec"]
    balancers = dig(service, "status", "loadBalancer", "ingress") or ()
    hosts = {
        "ClusterIP": spec.get("clusterIP"),
        "LoadBalancer": next((each.get("ip") or each.get("hostname") for each in balancers), None),
    }
    has_node_ports = spec["type"] == "NodePort"
    return SeenService(
        uid=metadata["uid"],
        uai_id=dig(metadata, "labels", UAI) or "",
        host=hosts.get(spec["type"]),
        ports={
            each["targetPort"]: each["nodePort" if has_node_ports else "port"]
            for each in spec.get("ports") or ()
        },
        has_node_ports=has_node_ports,
        is_deleted="deletionTimestamp" in metadata,
    )


def service_name(uai: Uai) -> str:
    return f"{uai.name}-ssh"


def service(uai: Uai, options: UaiOptions) -> Document:
    others = (port for port in uai.snapshot.ports if port != options.service_port)
    ports = [(options.service_port, SSH_PORT), *((port, port) for port in others)]
    metadata = _metadata(uai, service_name(uai))
    spec = {
        "type": "ClusterIP",
        "selector": {UAI: uai.id},
        "ports": [{"name": f"port{to}", "port": port, "targetPort": to} for port, to in ports],
    }
    if uai.snapshot.is_public:
        spec["type"] = "NodePort" if options.node_address else "LoadBalancer"
        if uai.snapshot.is_broker and not options.node_address:
            # It counts failed logins by the client's address, which a second hop would hide.
            spec["externalTrafficPolicy"] = "Local"
        notes = options.service_annotations.items()
        metadata["annotations"] = {key: text.replace("{name}", uai.name) for key, text in notes}
    return {**SERVICES.header, "metadata": metadata, "spec": spec}


def secret(uai: Uai, owner: Document, values: Mapping[str, str]) -> Document:
    data = {key: encoded(value) for key, value in values.items()}
    return {**SECRETS.header, "metadata": _dependant(uai, owner), "data": data}


def network_policy(uai: Uai, owner: Document, options: UaiOptions) -> Document:
    rule: Document = {"ports": [{"port": port} for port in (SSH_PORT, *uai.snapshot.ports)]}
    if not uai.snapshot.is_public:
        # The label alone would do for anybody who can make a pod somewhere.
        rule["from"] = [
            {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "podSelector": {"matchLabels": BROKER},
            }
            for namespace in (BROKER_NAMESPACE, options.own_namespace)
        ]
    spec = {
        "podSelector": {"matchLabels": {UAI: uai.id}},
        "policyTypes": ["Ingress"],
        "ingress": [rule],
    }
    return {**NETWORK_POLICIES.header, "metadata": _dependant(uai, owner), "spec": spec}


def _dependant(uai: Uai, owner: Document) -> Document:
    return {**_metadata(uai, uai.id), "ownerReferences": owned_by(SERVICES, owner)}


def _metadata(uai: Uai, name: str) -> Document:
    return {"name": name, "namespace": uai.namespace, "labels": labels_of(uai)}
