"""What Moorage needs in a Kubernetes cluster: its kinds, its account, and that account's rights."""

from importlib.resources import files

import yaml

from graphql_api.base.documents import Document

SERVICE_ACCOUNT = "moorage"
SYSTEM_NAMESPACE = "moorage-system"
CATALOG_NAMESPACE = "hub"
QUOTA_NAMESPACE = "kube-system"

_RBAC_GROUP = "rbac.authorization.k8s.io"


def custom_resource_definitions() -> list[Document]:
    return _read("crds.yaml")


def access_rules() -> dict[str, list[Document]]:
    """By where they apply: "catalog", "quota" or "cluster"."""
    [rules] = _read("rules.yaml")
    return rules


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
    ]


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


def _read(name: str) -> list[Document]:
    text = (files("graphql_api.install") / "manifests" / name).read_text(encoding="utf-8")
    return list(yaml.safe_load_all(text))
