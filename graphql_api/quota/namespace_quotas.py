"""Namespaces' own ResourceQuotas, so that a pod that one would refuse waits instead."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import CPU, MEMORY, Resources, parse_quantity
from graphql_api.quota.accounts import Account, Level, Scope

_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
_CLAIMS = "count/resourceclaims.resource.k8s.io"
_DEVICES = ".deviceclass.resource.k8s.io/devices"


@dataclass(frozen=True)
class NamespaceQuota:
    accounts: tuple[Account, ...]
    # Each scope's name, with the operator that it is tested by.
    scopes: tuple[tuple[str, str], ...]

    def covers(self, *, has_deadline: bool) -> bool:
        """Moorage's pods ask for resources, and have no priority class or affinity to pods."""
        holds = {"NotBestEffort", "Terminating" if has_deadline else "NotTerminating"}
        return all(
            operator in ("NotIn", "DoesNotExist") if name == "PriorityClass" else name in holds
            for name, operator in self.scopes
        )


def claim_charges(device_class: str, devices: int) -> dict[str, int]:
    return {_CLAIMS: 1, device_class + _DEVICES: devices}


def decode_quota(quota: Document) -> NamespaceQuota:
    metadata, spec = quota["metadata"], quota.get("spec") or {}
    selected = dig(spec, "scopeSelector", "matchExpressions") or ()
    scopes = (
        *((name, "Exists") for name in spec.get("scopes") or ()),
        *((each["scopeName"], each["operator"]) for each in selected),
    )
    name = f"{metadata['namespace']}/{metadata['name']}"
    hard, used = _by_level(spec.get("hard")), _by_level(dig(quota, "status", "used"))
    accounts = (
        Account(Scope(level, metadata["namespace"]), name, most, used[level], bool(scopes))
        for level, most in hard.items()
    )
    return NamespaceQuota(tuple(accounts), scopes)


def _by_level(quantities: Mapping[str, str] | None) -> Mapping[Level, Resources]:
    found: dict[Level, dict[str, int]] = defaultdict(dict)
    for key, text in (quantities or {}).items():
        level, name = Level.NAMESPACE, key.removeprefix("requests.").replace("count/pods", "pods")
        if key in (f"limits.{CPU}", f"limits.{MEMORY}"):
            level, name = Level.NAMESPACE_LIMITS, key.removeprefix("limits.")
        try:
            amount = parse_quantity(name, text)
        except ValueError:
            continue
        found[level][name] = min(amount, found[level].get(name, amount))
    return found


class NamespaceQuotas:
    def __init__(self, kube: Kube) -> None:
        self.mirror = Mirror(kube, _QUOTAS, decode_quota)

    def by_namespace(self) -> Mapping[str, Sequence[NamespaceQuota]]:
        def group() -> dict[str, list[NamespaceQuota]]:
            found: dict[str, list[NamespaceQuota]] = {}
            for key, quota in sorted(self.mirror.items.items(), key=lambda item: item[0].name):
                found.setdefault(key.namespace or "", []).append(quota)
            return found

        return self.mirror.memo.get("by namespace", group)


def namespace_accounts(
    quotas: Sequence[NamespaceQuota], *, has_deadline: bool
) -> Iterator[Account]:
    for quota in quotas:
        yield from quota.accounts if quota.covers(has_deadline=has_deadline) else ()
