"""What Moorage needs in a Kubernetes cluster: its kinds, its account, and that account's rights."""

import base64
import json
from importlib.resources import files

import yaml

from graphql_api.base.documents import Document

SERVICE_ACCOUNT = "moorage"
SYSTEM_NAMESPACE = "moorage-system"
CATALOG_NAMESPACE = "hub"
QUOTA_NAMESPACE = "kube-system"
USER_NAME = f"system:serviceaccount:{SYSTEM_NAMESPACE}:{SERVICE_ACCOUNT}"

_MANIFESTS = files("graphql_api.install") / "manifests"
_RBAC_GROUP = "rbac.authorization.k8s.io"


def custom_resource_definitions() -> list[Document]:
    return _read("crds.yaml")


def access_rules() -> dict[str, list[Document]]:
    """By where they apply: "catalog", "quota" or "cluster"."""
    [rules] = _read("rules.yaml")
    return rules


def viewers_role() -> Document:
    [role] = _read("viewers.yaml")
    return role


def access_manifests() -> list[Document]:
    """The namespaces, the service account and its roles, in an order that they can be made in."""
    rules = access_rules()
    return [
        _manifest("v1", "Namespace", SYSTEM_NAMESPACE),
        _manifest("v1", "Namespace", CATALOG_NAMESPACE),
        _manifest("v1", "ServiceAccount", SERVICE_ACCOUNT, SYSTEM_NAMESPACE),
        *_grant("moorage-catalog", rules["catalog"], CATALOG_NAMESPACE),
        *_grant("moorage-quota", rules["quota"], QUOTA_NAMESPACE),
        *_grant("moorage", rules["cluster"], None),
        viewers_role(),
    ]


def uai_manifests() -> list[Document]:
    return _read("uai.yaml")


def usual_operators() -> list[str]:
    [names] = _read("operators.yaml")
    return list(names)


def guard_manifests(origin: str, authority: bytes) -> list[Document]:
    """The webhook and the policy, for a guard at `origin` whose certificate `authority` signed."""
    values = {
        "MOORAGE_USER": USER_NAME,
        "OPERATORS": json.dumps(usual_operators(), separators=(",", ":")),
        "OWN_NAMESPACE": SYSTEM_NAMESPACE,
    }
    manifests = [*_read("webhook.yaml", **values), *_read("policy.yaml", **values)]
    for webhook in (each for manifest in manifests for each in manifest.get("webhooks", ())):
        webhook["clientConfig"] = {
            "url": f"{origin}/{webhook['name'].partition('.')[0]}",
            "caBundle": base64.b64encode(authority).decode(),
        }
    return manifests


def _grant(name: str, rules: list[Document], namespace: str | None) -> list[Document]:
    kind = "Role" if namespace else "ClusterRole"
    role = _manifest(f"{_RBAC_GROUP}/v1", kind, name, namespace) | {"rules": rules}
    binding = _manifest(f"{_RBAC_GROUP}/v1", f"{kind}Binding", name, namespace) | {
        "roleRef": {"apiGroup": _RBAC_GROUP, "kind": kind, "name": name},
        "subjects": [
            {"kind": "ServiceAccount", "name": SERVICE_ACCOUNT, "namespace": SYSTEM_NAMESPACE}
        ],
    }
    return [role, binding]


def _manifest(api_version: str, kind: str, name: str, namespace: str | None = None) -> Document:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _read(name: str, **values: str) -> list[Document]:
    text = (_MANIFESTS / name).read_text(encoding="utf-8")
    for placeholder, value in values.items():
        text = text.replace(f"${{{placeholder}}}", value)
    return list(yaml.safe_load_all(text))
