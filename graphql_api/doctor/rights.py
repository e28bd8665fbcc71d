"""Whether Moorage can reach its stores, and may do there all that it has to."""

import asyncio
from collections.abc import AsyncIterator
from itertools import product

from graphql_api.app.settings import Settings
from graphql_api.backends.keycloak import Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected
from graphql_api.doctor.finding import Finding
from graphql_api.identity.lookups import find_client_id
from graphql_api.identity.model import ADMIN_CLIENT
from graphql_api.install.cluster import QUOTA_NAMESPACE, access_rules, custom_resource_definitions
from graphql_api.install.realm import SERVER_ROLES

_REVIEWS = Resource(
    "authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews"
)


async def in_kubernetes(kube: Kube, settings: Settings) -> AsyncIterator[Finding]:
    places = {"catalog": settings.catalog_namespace, "quota": QUOTA_NAMESPACE, "cluster": ""}
    for place, rules in access_rules().items():
        for rule in rules:
            names = rule.get("resourceNames", [""])
            for group, resource, name in product(rule["apiGroups"], rule["resources"], names):
                target = (group, resource, name, places[place])
                asked = (_may(kube, verb, *target) for verb in rule["verbs"])
                answers = zip(rule["verbs"], await asyncio.gather(*asked), strict=True)
                if missing := [verb for verb, allowed in answers if not allowed]:
                    where = f"in namespace {places[place]}" if places[place] else "cluster-wide"
                    what = f"{resource}/{name}" if name else resource
                    yield Finding(
                        f"Moorage may not {', '.join(missing)} {what} {where}.",
                        "Add that to the role of Moorage's service account.",
                    )
    for definition in custom_resource_definitions():
        if not await _is_served(kube, definition["spec"]):
            name = definition["metadata"]["name"]
            yield Finding(f"The cluster does not serve {name}.", "Install its definition.")


async def in_keycloak(keycloak: Keycloak, settings: Settings) -> AsyncIterator[Finding]:
    if missing := set(SERVER_ROLES) - await keycloak.own_roles(ADMIN_CLIENT):
        yield Finding(
            f"The client {settings.keycloak_client_id} lacks {', '.join(sorted(missing))}.",
            f"Run `moorage setup`, or give its service account those roles of {ADMIN_CLIENT}.",
        )
    elif await find_client_id(keycloak, settings.keycloak_playground_client_id) is None:
        yield Finding(
            f"The realm has no client {settings.keycloak_playground_client_id}, "
            "so nobody can sign in to the playground.",
            "Run `moorage setup` with Moorage's address as its --origin.",
        )


async def _may(kube: Kube, verb: str, group: str, resource: str, name: str, namespace: str) -> bool:
    resource, _, part = resource.partition("/")
    question = {"verb": verb, "group": group, "resource": resource, "subresource": part}
    spec = {"resourceAttributes": {**question, "name": name, "namespace": namespace}}
    review = await kube.create(_REVIEWS, {**_REVIEWS.header, "metadata": {}, "spec": spec})
    return bool(review["status"]["allowed"])


async def _is_served(kube: Kube, spec: Document) -> bool:
    try:
        served = await kube.request("GET", f"/apis/{spec['group']}/{spec['versions'][0]['name']}")
    except Rejected:
        return False
    return any(each["name"] == spec["names"]["plural"] for each in served["resources"])
