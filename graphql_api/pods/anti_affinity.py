"""The nodes that other pods keep Moorage's pods away from."""

from collections.abc import Iterable, Iterator

from graphql_api.base.documents import Document, dig
from graphql_api.devices.constraints import selects
from graphql_api.devices.fleet import Fleet
from graphql_api.pods import labels
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.spec import WorkloadSpec

_REQUIRED = (
    "spec",
    "affinity",
    "podAntiAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
)


def repelling_terms(pod: Document) -> tuple[Document, ...]:
    """Nearly all terms are about their own application, and so cannot be about Moorage's pods."""
    terms = (term for term in dig(pod, *_REQUIRED) or () if _may_be_ours(term.get("labelSelector")))
    own = [pod["metadata"].get("namespace")]
    return tuple(
        term
        if term.get("namespaces") or "namespaceSelector" in term
        else {**term, "namespaces": own}
        for term in terms
    )


def closed_nodes(spec: WorkloadSpec, others: Iterable[Footprint], fleet: Fleet) -> set[str]:
    closed: set[str] = set()
    for pod in others:
        host = fleet.node(pod.node)
        for key in _topology_keys(pod.repels, spec):
            if host and key in host.labels:
                closed.update(n.name for n in fleet.nodes if n.labels.get(key) == host.labels[key])
    return closed


def _topology_keys(terms: Iterable[Document], spec: WorkloadSpec) -> Iterator[str]:
    """Of a namespace's labels, only its name is known here."""
    marks = labels.of_pod(spec, "", 0)
    for term in terms:
        by_label = selects(
            term.get("namespaceSelector"), {"kubernetes.io/metadata.name": spec.namespace}
        )
        is_covered = by_label or spec.namespace in (term.get("namespaces") or ())
        if is_covered and selects(term["labelSelector"], marks):
            yield term["topologyKey"]


def _may_be_ours(selector: Document | None) -> bool:
    if selector is None:
        return False
    tests = selector.get("matchExpressions") or ()
    needed = {each["key"] for each in tests if each["operator"] in ("In", "Exists")}
    return labels.POD_LABELS.issuperset({*needed, *(selector.get("matchLabels") or ())})
