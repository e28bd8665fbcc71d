"""Creates an object that pods need, unless it exists."""

from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.resources import Resource, is_managed
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected


async def ensure(kube: Kube, resource: Resource, manifest: Document) -> Document:
    """The object of that name, whoever made it."""
    place = (resource, manifest["metadata"].get("namespace"), manifest["metadata"]["name"])
    if found := await kube.get(*place):
        return found
    try:
        return await kube.create(resource, manifest)
    except Rejected as refusal:
        if refusal.status == 409 and (found := await kube.get(*place)):
            return found
        raise


def own(found: Document) -> Document:
    if not is_managed(found):
        what = f"{found['kind']} {found['metadata']['name']}"
        raise Rejected(KUBERNETES, 409, f"the {what} is in the way, and Moorage did not make it")
    return found
