"""What is posted in each of the three ways to get pods."""

from collections.abc import Sequence

import orjson

from benchmarks.launches.site import JOB
from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document

_LAUNCH = "mutation($data: LaunchInput!) { launch(data: $data) { id phase } }"
_LAUNCH_MANY = """mutation($data: LaunchInput!, $variants: [[EnvVarInput!]!]!) {
  launchMany(data: $data, variants: $variants) { id phase } }"""


def single_launches(pods: int) -> list[bytes]:
    return [_operation(_LAUNCH, data={**JOB, "env": env}) for env in _variants(pods)]


def one_sweep(pods: int) -> list[bytes]:
    return [_operation(_LAUNCH_MANY, data=JOB, variants=_variants(pods))]


def copies(pods: Sequence[Document]) -> list[bytes]:
    """Of pods as they were first stored, without what the API server sets on each."""
    given = ("name", "namespace", "labels", "annotations")
    return [
        orjson.dumps(
            {
                **PODS.header,
                "metadata": {key: pod["metadata"][key] for key in given},
                "spec": pod["spec"],
            }
        )
        for pod in pods
    ]


def _variants(pods: int) -> list[list[Document]]:
    return [[{"name": "SEED", "value": str(seed)}] for seed in range(pods)]


def _operation(query: str, **variables: object) -> bytes:
    return orjson.dumps({"query": query, "variables": variables})
