"""Datasets: the files and variables that a group's pods are given."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from graphql_api.backends.resources import CLAIMS, SECRETS
from graphql_api.base.documents import Document, Path, dig
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_NAME, NameRule
from graphql_api.base.quantities import GIB, MIB
from graphql_api.catalog.claims import Storage
from graphql_api.catalog.primehub import GROUP, primehub_resource
from graphql_api.definitions.kind import (
    COMMON_PATHS,
    Companion,
    Fields,
    Kind,
    Reference,
    check_common,
)
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS, Shape, texts

DEFAULT_MOUNT_ROOT = "/datasets"
VOLUME_SIZE = "volumeSize"

_AUTO = "auto"
# Before there was a type for host paths, a volume's name could stand for one.
_HOST_PATH_PREFIX = "hostpath:"
_SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "proc", "sbin", "sys", "usr")
_LARGEST_GIB = 2**30
# It may start with a digit, since the pod also gets it behind the dataset's name.
_KEY = NameRule(r"[-A-Za-z0-9_.]+", 253, "letters, digits, '_', '-' and '.'")


class DatasetType(StrEnum):
    PV = "pv"
    NFS = "nfs"
    HOST_PATH = "hostPath"
    GIT = "git"
    ENV = "env"


@dataclass(frozen=True)
class Dataset:
    """What does not apply to its type is empty."""

    name: str
    type: DatasetType
    volume_name: str
    provisioning: str
    nfs_server: str
    nfs_path: str
    host_path: str
    url: str
    git_secret: str
    git_host_root: str
    git_root: str
    variables: Mapping[str, str]
    mount_root: str
    home_symlink: bool
    launch_group_only: bool

    @property
    def claim(self) -> str | None:
        is_claim = self.type is DatasetType.PV and not self.host_path
        return f"dataset-{self.volume_name}" if is_claim else None

    @property
    def mount_path(self) -> str:
        return f"{(self.mount_root or DEFAULT_MOUNT_ROOT).rstrip('/')}/{self.volume_name}"


def _annotation(name: str) -> Path:
    return ("metadata", "annotations", f"dataset.{GROUP}/{name}")


_PATHS: Mapping[str, Path] = {
    **COMMON_PATHS,
    "type": ("spec", "type"),
    "url": ("spec", "url"),
    "variables": ("spec", "variables"),
    "volumeName": ("spec", "volumeName"),
    "pvProvisioning": ("spec", "pv", "provisioning"),
    "nfsServer": ("spec", "nfs", "server"),
    "nfsPath": ("spec", "nfs", "path"),
    "hostPath": ("spec", "hostPath", "path"),
    "secret": ("spec", "gitsync", "secret"),
    **{name: _annotation(name) for name in ("mountRoot", "homeSymlink", "launchGroupOnly")},
    **{name: _annotation(name) for name in ("gitSyncHostRoot", "gitSyncRoot")},
    # PrimeHub's controller selects on it. Moorage goes by the type alone.
    "gitSync": ("metadata", "annotations", "primehub-gitsync"),
}
_SPEC: Mapping[str, Shape] = {
    **texts(*COMMON_PATHS, "type", "url", "volumeName", "enableUploadServer"),
    "variables": TEXTS,
    "pv": texts("provisioning"),
    "nfs": texts("server", "path"),
    "hostPath": texts("path"),
    "gitsync": texts("secret"),
}
_ANNOTATIONS = (
    *(path[-1] for path in _PATHS.values() if path[0] == "metadata"),
    # PrimeHub writes or documents these too. Moorage only keeps them.
    *(
        _annotation(name)[-1]
        for name in ("uploadServer", "uploadServerAuthSecretName", "primehub-gitsync")
    ),
)


def _decode(manifest: Reader) -> Dataset:
    check_common(manifest.at("spec"))
    field = {name: manifest.at(*path) for name, path in _PATHS.items()}
    advice = f"use one of {', '.join(DatasetType)}"
    dataset_type = DatasetType(field["type"].required(advice).choice(list(DatasetType)))

    def needed(name: str, by: DatasetType) -> Reader:
        if dataset_type is not by:
            return Reader(None)
        return field[name].required(f"a dataset of type {by} needs it")

    name, volume = manifest.at("metadata", "name").text(), field["volumeName"]
    host_path = needed("hostPath", DatasetType.HOST_PATH)
    if dataset_type is DatasetType.PV and volume.text().startswith(_HOST_PATH_PREFIX):
        host_path = replace(volume, value=volume.text().removeprefix(_HOST_PATH_PREFIX))
        volume = Reader(None)
    if dataset_type is DatasetType.GIT:
        _check_link_folder(field["mountRoot"])
    return Dataset(
        name=name,
        type=dataset_type,
        volume_name=volume.name(DNS_NAME) or name,
        provisioning=field["pvProvisioning"].choice((_AUTO, "manual"), default=_AUTO),
        nfs_server=needed("nfsServer", DatasetType.NFS).text(),
        nfs_path=needed("nfsPath", DatasetType.NFS).absolute_path(),
        host_path=host_path.absolute_path(),
        url=needed("url", DatasetType.GIT).text(),
        git_secret=field["secret"].name(DNS_NAME),
        git_host_root=field["gitSyncHostRoot"].absolute_path("/home/dataset").rstrip("/"),
        git_root=field["gitSyncRoot"].absolute_path("/gitsync").rstrip("/"),
        variables=_decode_variables(field["variables"]),
        mount_root=field["mountRoot"].absolute_path(),
        home_symlink=field["homeSymlink"].flag(),
        launch_group_only=field["launchGroupOnly"].flag(),
    )


def _check_link_folder(root: Reader) -> None:
    """A git dataset is linked from there, so the pod gets an empty folder in its place."""
    parts = [
        part for part in root.absolute_path(DEFAULT_MOUNT_ROOT).split("/") if part not in ("", ".")
    ]
    if (
        not parts
        or parts[0] in _SYSTEM_FOLDERS
        or parts in (["home"], ["opt"], ["var"], ["opt", "conda"])
    ):
        raise root.error("would hide the image's own files; use a folder such as /datasets")


def _decode_variables(variables: Reader) -> dict[str, str]:
    return {
        name: json.dumps(entry.value) if isinstance(entry.value, int | float) else entry.text()
        for name, entry in variables.entries(_KEY).items()
        if name != "__typename"  # PrimeHub's UI lets it slip in.
    }


def _encode(fields: Fields, manifest: Document) -> Fields:
    values = {name: value for name, value in fields.items() if name != VOLUME_SIZE}
    if values.get("variables") == {}:
        del values["variables"]  # As in PrimeHub, only null clears them.
    if not dig(manifest, "metadata", "uid"):
        given = {name: value for name, value in values.items() if value not in (None, "")}
        name = manifest["metadata"]["name"]
        values = {"volumeName": name, "homeSymlink": False, "launchGroupOnly": True, **given}
        if values.get("type") == DatasetType.GIT:
            values["gitSync"] = "true"
    for flag in ("homeSymlink", "launchGroupOnly"):
        if values.get(flag) is not None:
            values[flag] = json.dumps(values[flag])
    return values


def _check_update(old: Dataset, new: Dataset) -> None:
    if new.type is not old.type:
        raise BadInput("spec.type", f"is {old.type} and cannot change; create another dataset")
    if new.claim != old.claim and old.provisioning == _AUTO:
        raise BadInput("spec.volumeName", f"cannot change, since the data is in {old.claim}")


def _references(dataset: Dataset) -> list[Reference]:
    if dataset.claim and dataset.provisioning != _AUTO:
        return [Reference(CLAIMS, dataset.claim)]
    return [Reference(SECRETS, dataset.git_secret)] if dataset.git_secret else []


def _companions(storage: Storage, dataset: Dataset, fields: Fields) -> list[Companion]:
    if dataset.claim is None or dataset.provisioning != _AUTO:
        return []
    gib = storage.default_gib if fields.get(VOLUME_SIZE) is None else fields[VOLUME_SIZE]
    if not 0 < gib <= _LARGEST_GIB:
        raise BadInput(VOLUME_SIZE, f"must be above 0 and at most {_LARGEST_GIB}, in GiB")
    return [Companion(CLAIMS, storage.claim(dataset.claim, math.ceil(gib * GIB / MIB) * MIB))]


def dataset_kind(storage: Storage) -> Kind[Dataset]:
    return Kind(
        resource=primehub_resource("Dataset"),
        noun="dataset",
        role_prefix="ds",
        grants_key="datasets",
        has_write_role=True,
        confidential=frozenset(["variables"]),
        spec=_SPEC,
        annotations=_ANNOTATIONS,
        decode=_decode,
        encode=_encode,
        check_update=_check_update,
        references=_references,
        companions=partial(_companions, storage),
        paths=_PATHS,
    )
