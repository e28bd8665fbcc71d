"""The scheduler's rules on where a pod may run: selectors, taints, and volumes' reach."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from graphql_api.base.documents import Document, dig
from graphql_api.devices.model import Node, Taint

# A node must meet any one of them.
NodeTerms = tuple[Document, ...]

# Where a pod's affinity has them.
REQUIRED_TERMS = (
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
)

_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


@dataclass(frozen=True)
class TiedVolume:
    """A PersistentVolume that only some nodes can reach, and the claim that it is bound to."""

    namespace: str
    claim: str
    terms: NodeTerms


class _Requirement(BaseModel):
    key: str
    operator: str
    values: list[str] | None = None


class _Constraints(BaseModel):
    selector: dict[str, str] = Field({}, alias="nodeSelector")
    tolerations: list[dict[str, str | int | None]] = []
    affinity: dict[str, Document] = {}


_TERMS = TypeAdapter(list[dict[str, list[_Requirement]]])


def decode_volume(volume: Document) -> TiedVolume | None:
    """None for all others, so that their changes go unnoticed."""
    labels, claim = volume["metadata"].get("labels") or {}, dig(volume, "spec", "claimRef")
    terms = dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms")
    zones = [
        {"key": key, "operator": "In", "values": labels[key].split("__")}
        for key in _ZONE_LABELS
        if key in labels
    ]
    terms = terms or ([{"matchExpressions": zones}] if zones else None)
    if not (terms and claim) or dig(volume, "status", "phase") in ("Released", "Failed"):
        return None
    return TiedVolume(claim.get("namespace", ""), claim.get("name", ""), tuple(terms))


def check_constraints(pod_spec: Document) -> None:
    """Raises ValueError for a shape that the API server would not let a pod have."""
    try:
        _Constraints.model_validate(pod_spec)
        _TERMS.validate_python(dig(pod_spec, "affinity", *REQUIRED_TERMS) or [])
    except ValidationError:
        raise ValueError("the node selector, affinity or tolerations are malformed") from None


def meets_any(node: Node, terms: NodeTerms) -> bool:
    return any(
        bool(term.get("matchExpressions") or term.get("matchFields"))
        and _meets_all(node.labels, term.get("matchExpressions") or ())
        and _meets_all({"metadata.name": node.name}, term.get("matchFields") or ())
        for term in terms
    )


def selects(selector: Document | None, labels: Mapping[str, str]) -> bool:
    """For a label selector, where an absent one selects nothing and an empty one everything."""
    if selector is None:
        return False
    wanted = (selector.get("matchLabels") or {}).items()
    return wanted <= labels.items() and _meets_all(labels, selector.get("matchExpressions") or ())


def tolerates(tolerations: Sequence[Document], taint: Taint) -> bool:
    return taint.effect == "PreferNoSchedule" or any(
        (each.get("effect") or taint.effect) == taint.effect
        and (each.get("key") or taint.key) == taint.key
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.value)
        for each in tolerations
    )


def _meets_all(labels: Mapping[str, str], expressions: Iterable[Document]) -> bool:
    return all(
        _meets(labels.get(each["key"]), each["operator"], each.get("values") or ())
        for each in expressions
    )


def _meets(value: str | None, operator: str, values: Sequence[str]) -> bool:
    if operator in ("Gt", "Lt"):
        try:
            difference = int(value or "") - int(values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if operator == "Gt" else difference < 0
    is_there = value in values if operator in ("In", "NotIn") else value is not None
    return is_there == (operator in ("In", "Exists"))
