"""The little that Moorage keeps of each object of a queued kind."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphql_api.backends.mirror import Key
from graphql_api.base.documents import Document, dig
from graphql_api.base.names import as_label, digest
from graphql_api.base.quantities import parse_resources
from graphql_api.foreign import marks
from graphql_api.foreign.json_patch import Pointer
from graphql_api.foreign.kind import End, JobKind, Part
from graphql_api.foreign.kinds import KINDS, POD
from graphql_api.foreign.release_note import ReleaseNote, read_note
from graphql_api.quota.written import PREEMPTIBLE

PRIORITY = "scheduling.x-k8s.io/priority"

_NO_PRIORITY = f'the annotation {PRIORITY} must be a whole number, such as "9"'
_MOST_PODS = 5000
# A longer one is as good as none, and would overflow a date.
_LONGEST_DEADLINE_SECONDS = 10 * 365 * 24 * 3600
# The name of a place has the workload's id too, and must be a DNS label.
_LONGEST_ROLE = 18
_PARENT_KINDS = {kind.name for kind in KINDS if kind is not POD}
_CONSTRAINTS = ("nodeSelector", "affinity")
_OTHER_FIELDS = ("tolerations", "resources", "overhead", "runtimeClassName", "resourceClaims")


@dataclass(frozen=True, kw_only=True)
class Role:
    """A part of a job, without all that does not bear on where its pods fit."""

    name: str
    pointer: Pointer | None
    count: int
    needed: int
    extra: dict[str, int]
    gpu_classes: tuple[str, ...]
    # As its owner wrote it.
    pod_spec: Document
    # Its node selector and affinity as they are now, with what a release has added.
    constraints: Document


@dataclass(frozen=True, kw_only=True)
class ForeignJob:
    kind: JobKind
    namespace: str
    name: str
    uid: str
    created_at: str
    generation: int | None
    # The uid of the queued kind of job that controls it.
    parent: str | None
    is_marked: bool
    is_exempt: bool
    is_held: bool
    is_deleted: bool
    is_quiet: bool
    is_frozen: bool
    has_annotations: bool
    gates: tuple[str, ...]
    release: ReleaseNote | None
    end: End | None
    priority: int = 0
    is_shielded: bool = False
    deadline_seconds: int | None = None
    roles: tuple[Role, ...] = ()
    # Why it cannot be queued as it is written.
    problem: str | None = None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @cached_property
    def fingerprint(self) -> str:
        """It changes with all that a workload is made from, but not with the job's progress."""
        roles = [(r.name, r.count, r.extra, r.gpu_classes, _exact(r.pod_spec)) for r in self.roles]
        terms = [roles, self.priority, self.is_shielded, self.deadline_seconds]
        return digest(json.dumps(terms, sort_keys=True))


def decode_job(kind: JobKind, manifest: Document) -> ForeignJob:
    metadata = manifest["metadata"]
    labels, notes = metadata.get("labels") or {}, metadata.get("annotations")
    gates = tuple(each["name"] for each in dig(manifest, "spec", "schedulingGates") or ())
    release, end = read_note(notes or {}, metadata["uid"]), kind.end(manifest)
    owners = metadata.get("ownerReferences") or ()
    parents = (o["uid"] for o in owners if o.get("controller") and o["kind"] in _PARENT_KINDS)
    return ForeignJob(
        kind=kind,
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        created_at=metadata["creationTimestamp"],
        generation=metadata.get("generation"),
        parent=next(parents, None),
        is_marked=labels.get(marks.HELD) == kind.name or release is not None,
        is_exempt=kind.is_exempt(manifest),
        is_held=kind.is_held(manifest),
        is_deleted="deletionTimestamp" in metadata,
        is_quiet=kind.is_quiet(manifest),
        is_frozen=any(dig(manifest, "status", field) for field in kind.freezing),
        has_annotations=notes is not None,
        gates=gates,
        release=release,
        end=end,
        **({} if end else _request(kind, manifest, release)),
    )


def _request(kind: JobKind, manifest: Document, release: ReleaseNote | None) -> Document:
    try:
        parts = list(kind.parts(manifest))
        named = zip(_names(parts), parts, strict=True)
        roles = tuple(_role(name, part, release) for name, part in named if part.count)
        if not 0 < sum(role.count for role in roles) <= _MOST_PODS:
            raise ValueError(f"it must have between 1 and {_MOST_PODS} pods at once")
        holders = (manifest, *(part.template for part in parts))
        deadline = dig(manifest, *kind.deadline)
        has_deadline = isinstance(deadline, int) and 0 < deadline <= _LONGEST_DEADLINE_SECONDS
        priority = _priority(manifest)
        # It keeps its roles, so that a mistyped annotation does not stop a job that runs.
        return {
            "roles": roles,
            "priority": priority or 0,
            "is_shielded": any(
                dig(h, "metadata", "labels", PREEMPTIBLE) == "false" for h in holders
            ),
            "deadline_seconds": int(deadline) if has_deadline else None,
            "problem": _NO_PRIORITY if priority is None else kind.problem(manifest),
        }
    except ValueError as error:
        return {"problem": str(error)}
    except (AttributeError, KeyError, TypeError):
        # A definition need not have a schema.
        return {"problem": f"its spec does not have the shape of a {kind.name}"}


def _priority(manifest: Document) -> int | None:
    text = dig(manifest, "metadata", "annotations", PRIORITY) or "0"
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else None


def _names(parts: list[Part]) -> Iterator[str]:
    """Short and distinct, whatever its owner has written."""
    taken = set()
    for number, part in enumerate(parts, 1):
        name = as_label(part.name.lower())[:_LONGEST_ROLE].rstrip("-")
        while name in taken:
            name += f"-{number}"
        taken.add(name)
        yield name


def _role(name: str, part: Part, release: ReleaseNote | None) -> Role:
    spec = part.template["spec"]
    constraints = _only(spec, *_CONSTRAINTS)
    classes = dig(part.template, "metadata", "annotations", marks.GPU_CLASSES) or ""
    return Role(
        name=name,
        pointer=part.pointer,
        count=part.count,
        needed=part.count if part.needed is None else part.needed,
        extra=dict(part.extra),
        gpu_classes=tuple(dict.fromkeys(filter(None, map(str.strip, classes.split(","))))),
        pod_spec={
            **(release.undone(name, constraints) if release else constraints),
            **_only(spec, *_OTHER_FIELDS),
            **{
                field: [_only(each, "resources", "restartPolicy") for each in spec.get(field) or ()]
                for field in ("initContainers", "containers")
            },
        },
        constraints=constraints,
    )


def _exact(value: object, field: str = "") -> object:
    """An operator writes its job back with 0.5 as "500m", and that is no edit."""
    if isinstance(value, list):
        return [_exact(each) for each in value]
    if not isinstance(value, dict):
        return value
    if field in ("requests", "limits"):
        with contextlib.suppress(ValueError):
            return parse_resources(value)
    return {name: _exact(each, name) for name, each in value.items() if each != {}}


def _only(document: Document, *fields: str) -> Document:
    return {field: document[field] for field in fields if document.get(field)}
