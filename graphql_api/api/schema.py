"""Puts the schema together."""

from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any

import strawberry
from strawberry.schema.config import StrawberryConfig
from strawberry.tools import merge_types
from strawberry.utils.str_converters import to_camel_case

from graphql_api.api import (
    apply,
    audit,
    brokers,
    devices,
    generations,
    group_secrets,
    health,
    launch,
    ponds,
    quota_edits,
    quota_tree,
    service_accounts,
    ssh_keys,
    sync_sets,
    tokens,
    uai_classes,
    uai_volumes,
    uais,
    usage,
    workloads,
)
from graphql_api.api.fields import SCALARS
from graphql_api.api.limits.cost import meter
from graphql_api.api.limits.documents import ReuseParsed
from graphql_api.api.primehub import (
    datasets,
    groups,
    images,
    instance_types,
    jobs,
    schedules,
    secrets,
    system,
    users,
)

_PRIMEHUB = (instance_types, images, datasets, secrets, groups, users, system, jobs, schedules)
_OWN = (
    launch,
    workloads,
    sync_sets,
    generations,
    quota_tree,
    quota_edits,
    devices,
    uai_classes,
    uai_volumes,
    uais,
    ponds,
    usage,
    apply,
    tokens,
    ssh_keys,
    brokers,
    service_accounts,
    group_secrets,
    audit,
    health,
)


class _Schema(strawberry.Schema):
    def process_errors(self, *_arguments: Any, **_options: Any) -> None:
        """Strawberry would log every error with its query, and that may hold a password."""


def _roots(name: str, modules: Iterable[ModuleType]) -> tuple[Any, ...]:
    return tuple(getattr(module, name) for module in modules if hasattr(module, name))


@cache
def build_schema() -> strawberry.Schema:
    schema = _Schema(
        query=merge_types("Query", _roots("Query", _OWN + _PRIMEHUB)),
        mutation=merge_types("Mutation", _roots("Mutation", _OWN + _PRIMEHUB)),
        subscription=merge_types("Subscription", _roots("Subscription", _OWN)),
        config=StrawberryConfig(scalar_map=dict(SCALARS.items())),
        extensions=[ReuseParsed],
    )
    meter(schema._schema)
    return schema


def primehub_fields() -> frozenset[str]:
    """The root fields whose errors have PrimeHub's codes."""
    return frozenset(
        to_camel_case(field.python_name)
        for root in (*_roots("Query", _PRIMEHUB), *_roots("Mutation", _PRIMEHUB))
        for field in root.__strawberry_definition__.fields
    )
