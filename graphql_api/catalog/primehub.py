"""What PrimeHub's custom resources have in common."""

from graphql_api.backends.resources import Resource

GROUP = "primehub.io"


def primehub_resource(kind: str) -> Resource:
    return Resource(f"{GROUP}/v1alpha1", kind, f"{kind.lower()}s")
