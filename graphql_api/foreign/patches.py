"""The JSON patches that release a job and take it back. No I/O."""

from collections.abc import Iterator
from dataclasses import replace

from graphql_api.base.documents import Document, dig, merged, nest
from graphql_api.devices.constraints import REQUIRED_TERMS, meets_any
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Spot
from graphql_api.foreign import marks
from graphql_api.foreign.job import ForeignJob, Role
from graphql_api.foreign.json_patch import expecting, setting
from graphql_api.foreign.release_note import Added, ReleaseNote
from graphql_api.pods.affinity import node_affinity
from graphql_api.workloads.model import Workload


def release(job: ForeignJob, workload: Workload, fleet: Fleet) -> tuple[list[Document], bool]:
    """With whether it changes a template. Its pods get their type of GPU, and no node."""
    assert workload.attempt
    added, changes = {}, []
    for role in job.roles:
        if role.pointer is None:
            continue
        terms = _terms_of_type(job, role, workload, fleet)
        wanted, added[role.name] = _constrained(role.pod_spec, terms)
        changes += [
            setting((*role.pointer, "spec", field), wanted.get(field) or {})
            for field in ("nodeSelector", "affinity")
            if (wanted.get(field) or None) != role.constraints.get(field)
        ]
    added = {name: each for name, each in added.items() if each != Added()}
    note = ReleaseNote(job.uid, workload.id, workload.attempt.number, added)
    if job.kind.suspend:
        lift = setting(job.kind.suspend, False)
    else:
        others = [{"name": name} for name in job.gates if name != marks.GATE]
        lift = setting(("spec", "schedulingGates"), others)
    return [*_if_unchanged(job), *_noted(job, note), *changes, lift], bool(changes)


def take_back(job: ForeignJob) -> list[Document]:
    assert job.kind.suspend
    assert job.release
    note = _noted(job, replace(job.release, attempt=None, fingerprint=job.fingerprint))
    # A deposed leader's patch must not undo a later release.
    return [*_if_unchanged(job), *note, setting(job.kind.suspend, True)]


def _terms_of_type(job: ForeignJob, role: Role, workload: Workload, fleet: Fleet) -> list[Document]:
    """A node must meet one of them. There are none where any card will do."""
    assert workload.attempt
    gpus = workload.spec.pod_set(role.name).demand.gpus
    spots = [p.placement.spot for p in workload.attempt.pods if p.placement.pod_set == role.name]
    first = spots[0]
    is_known = first.gpu_class or (first.card and (first.card.labels or first.card.model))
    # A claim has its own selectors, which Moorage does not read.
    if not (gpus and is_known) or gpus.by_claim or any(each.card != first.card for each in spots):
        return []
    anywhere = Spot(gpu_class=first.gpu_class, card=first.card, via=first.via)
    terms = list(dig(node_affinity(gpus, anywhere, fleet), *REQUIRED_TERMS) or ())
    if job.kind.suspend is None and dig(role.pod_spec, "affinity", *REQUIRED_TERMS):
        # A pod's terms can be narrowed, but it can get no more of them.
        node = fleet.node(first.node)
        return sorted(terms, key=lambda term: not (node and meets_any(node, (term,))))[:1]
    return terms


def _constrained(pod_spec: Document, terms: list[Document]) -> tuple[Document, Added]:
    """By its node selector where that can say it, since a JobSet's affinity cannot change."""
    if not terms:
        return pod_spec, Added()
    selector, affinity = pod_spec.get("nodeSelector", {}), pod_spec.get("affinity", {})
    if labels := _as_labels(terms):
        keys = tuple(key for key in labels if key not in selector)
        return pod_spec | {"nodeSelector": labels | selector}, Added(selector_keys=keys)
    both = [
        {
            field: [*own.get(field, ()), *term.get(field, ())]
            for field in ("matchExpressions", "matchFields")
            if own.get(field) or term.get(field)
        }
        for own in dig(affinity, *REQUIRED_TERMS) or [{}]
        for term in terms
    ]
    narrowed = merged(affinity, nest(REQUIRED_TERMS, both))
    return pod_spec | {"affinity": narrowed}, Added(own_affinity=affinity)


def _as_labels(terms: list[Document]) -> dict[str, str] | None:
    tests = terms[0].get("matchExpressions", ())
    is_plain = all(each["operator"] == "In" and len(each["values"]) == 1 for each in tests)
    if len(terms) > 1 or "matchFields" in terms[0] or not is_plain:
        return None
    return {each["key"]: each["values"][0] for each in tests}


def _if_unchanged(job: ForeignJob) -> Iterator[Document]:
    """Not by its resourceVersion, which its operator changes with each status."""
    yield expecting(("metadata", "uid"), job.uid)
    if job.generation:
        yield expecting(("metadata", "generation"), job.generation)


def _noted(job: ForeignJob, note: ReleaseNote) -> Iterator[Document]:
    annotations = ("metadata", "annotations")
    if not job.has_annotations:
        yield expecting(annotations, None)
        yield setting(annotations, {})
    yield setting((*annotations, marks.RELEASED), note.encode())
