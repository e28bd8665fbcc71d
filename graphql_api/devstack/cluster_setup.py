"""Puts into the local cluster what an installation puts into a real one."""

from collections.abc import Iterable

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig
from graphql_api.devstack.pki import LIFETIME
from graphql_api.devstack.simulator.provisioner import STORAGE_CLASSES
from graphql_api.install.cluster import (
    CATALOG_NAMESPACE,
    SERVICE_ACCOUNT,
    SYSTEM_NAMESPACE,
    access_manifests,
    custom_resource_definitions,
    uai_manifests,
)

_DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"
)
_SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")


async def apply_manifests(kube: Kube) -> None:
    await apply(kube, [*custom_resource_definitions(), *access_manifests(), *uai_manifests()])


async def apply(kube: Kube, manifests: Iterable[Document]) -> None:
    """Server-side apply, so a kept cluster follows what a newer Moorage needs."""
    for manifest in manifests:
        await kube.request(
            "PATCH",
            path_of(manifest),
            body=manifest,
            query={"fieldManager": "moorage-dev", "force": "true"},
            content_type="application/apply-patch+yaml",
        )


async def definitions_established(kube: Kube) -> bool:
    definitions, _ = await kube.list(_DEFINITIONS)
    established = {
        definition["metadata"]["name"]
        for definition in definitions
        for condition in dig(definition, "status", "conditions") or []
        if (condition["type"], condition["status"]) == ("Established", "True")
    }
    return established >= {ours["metadata"]["name"] for ours in custom_resource_definitions()}


async def accepts_pods(kube: Kube) -> bool:
    """A namespace refuses pods until the controller manager has given it a default account."""
    return await kube.get(_SERVICE_ACCOUNTS, CATALOG_NAMESPACE, "default") is not None


async def offers_storage(kube: Kube) -> bool:
    storage_classes, _ = await kube.list(STORAGE_CLASSES)
    return bool(storage_classes)


async def service_account_token(kube: Kube) -> str:
    path = f"{_SERVICE_ACCOUNTS.path(SYSTEM_NAMESPACE, SERVICE_ACCOUNT)}/token"
    request = {"spec": {"expirationSeconds": int(LIFETIME.total_seconds())}}
    return str((await kube.request("POST", path, body=request))["status"]["token"])


def path_of(manifest: Document) -> str:
    kind, metadata = manifest["kind"], manifest["metadata"]
    plural = f"{kind.lower()}s".replace("policys", "policies").replace("classs", "classes")
    resource = Resource(manifest["apiVersion"], kind, plural)
    return resource.path(metadata.get("namespace"), metadata["name"])
