"""A DataPond: one pond of one generation, as a custom resource that records where its data is."""

from dataclasses import dataclass
from datetime import datetime

from graphql_api.backends.resources import MANAGED, moorage_resource
from graphql_api.base.clock import parse_time
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_NAME, as_label, digest
from graphql_api.base.quantities import format_quantity
from graphql_api.definitions.reader import Reader
from graphql_api.pipelines.model import Pond
from graphql_api.pods import labels
from graphql_api.workloads.spec import Party

DATA_PONDS = moorage_resource("DataPond", "dataponds")

SYNC_SET = "moorage.dev/sync-set"
GENERATION = "moorage.dev/generation"
POND = "moorage.dev/pond"
# Stands for where the sync set said the pond is, so that a change there can be told from an edit.
_DEFINED_AS = "moorage.dev/defined-as"


@dataclass(frozen=True)
class PondRun:
    """The generation that ponds belong to."""

    sync_set: str
    generation: str
    # Where its stages run, and so where its claims are.
    namespace: str
    group: Party

    @property
    def selector(self) -> str:
        return selector_of({GENERATION: self.generation})

    def name_of(self, pond: str) -> str:
        return f"{self.generation}-{pond}"

    def labels_of(self, pond: str) -> dict[str, str]:
        return {
            **MANAGED,
            SYNC_SET: as_label(self.sync_set),
            GENERATION: self.generation,
            POND: pond,
            labels.GROUP: labels.of_id(self.group.id),
        }


@dataclass(frozen=True, kw_only=True)
class DataPond:
    """With a `problem`, it has only what its metadata says."""

    name: str
    pond: str
    generation: str
    sync_set: str
    group_label: str
    created_at: datetime | None
    size: int | None = None
    dataset: str | None = None
    nodes: tuple[str, ...] = ()
    # The stage that wrote it last.
    written_by: str | None = None
    problem: str | None = None


def selector_of(marks: dict[str, str]) -> str:
    """For the objects that Moorage made and gave those labels."""
    return ",".join(f"{key}={value}" for key, value in (MANAGED | marks).items())


def data_pond_manifest(run: PondRun, pond: Pond, namespace: str) -> Document:
    metadata = {
        "name": run.name_of(pond.name),
        "namespace": namespace,
        "labels": run.labels_of(pond.name),
        "annotations": {_DEFINED_AS: digest(pond.dataset or "", *pond.nodes)},
    }
    spec = {
        "syncSet": run.sync_set,
        "size": format_quantity("storage", pond.size),
        "nodes": list(pond.nodes),
        **({"dataset": pond.dataset} if pond.dataset else {}),
    }
    return {**DATA_PONDS.header, "metadata": metadata, "spec": spec}


def revision(stored: Document, wanted: Document) -> Document | None:
    """A patch, if the generation has been resumed with another definition of the pond."""
    path = ("metadata", "annotations", _DEFINED_AS)
    stays_local = not any(dig(each, "spec", "dataset") for each in (stored, wanted))
    if stays_local and dig(stored, "spec", "writtenBy"):
        return None
    if dig(stored, *path) == dig(wanted, *path):
        size = wanted["spec"]["size"]
        return None if dig(stored, "spec", "size") == size else {"spec": {"size": size}}
    notes = {"annotations": wanted["metadata"]["annotations"]}
    return {"metadata": notes, "spec": {"dataset": None, "writtenBy": None, **wanted["spec"]}}


def decode_data_pond(manifest: Document) -> DataPond:
    metadata = manifest["metadata"]
    marks = metadata.get("labels") or {}
    known = {
        "name": metadata["name"],
        "pond": marks.get(POND, ""),
        "generation": marks.get(GENERATION, ""),
        "group_label": marks.get(labels.GROUP, ""),
        "created_at": parse_time(metadata.get("creationTimestamp")),
    }
    try:
        spec = Reader(manifest).at("spec")
        return DataPond(
            **known,
            sync_set=spec.at("syncSet").text(),
            size=spec.at("size").quantity("storage"),
            dataset=spec.at("dataset").text() or None,
            nodes=tuple(each.name(DNS_NAME) for each in spec.at("nodes").items() if each.is_set),
            written_by=spec.at("writtenBy").text() or None,
        )
    except BadInput as error:
        return DataPond(**known, sync_set=marks.get(SYNC_SET, ""), problem=str(error))
