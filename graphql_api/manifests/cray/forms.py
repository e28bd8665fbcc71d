"""Cray's four kinds of object, and the manifest that each of them stands for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.catalog.images import IMAGES, LOGIN_DEFAULT
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.catalog.uai_classes import UAI_CLASSES
from graphql_api.catalog.uai_volumes import UAI_VOLUMES
from graphql_api.definitions.kind import Kind
from graphql_api.definitions.reader import Reader, path_below
from graphql_api.manifests.cray import values
from graphql_api.manifests.shapes import unknown_field
from graphql_api.manifests.text import WrittenMapping


@dataclass(frozen=True)
class Field:
    """One of Cray's fields, and the key of the spec that holds it."""

    key: str
    read: Callable[[Reader], Any] = Reader.text

    def in_spec(self, given: Reader) -> Document:
        return {self.key: self.read(given) if given.is_set else None}


class Spread(Field):
    """It is held by several keys that start alike, and `read` gives them all."""

    def in_spec(self, given: Reader) -> Document:
        return dict(self.read(given))


@dataclass(frozen=True, eq=False)
class Form:
    noun: str
    kind: Kind[Any]
    id_field: str
    fields: Mapping[str, Field]
    # The field whose value no two objects share.
    unique: str | None = None
    # Raises for fields that do not fit together, where the manifest would not show it.
    check: Callable[[Reader], None] = lambda _given: None

    def spec(self, given: Reader, *, passing: tuple[str, ...] = ()) -> Document:
        """Of the fields that are given. One that is null or empty removes its key."""
        spec: Document = {}
        for name, entry in given.entries().items():
            if name in self.fields:
                spec |= self.fields[name].in_spec(entry)
            elif name not in passing:
                raise unknown_field(entry, (*self.fields, *passing))
        return spec

    def own_name(self, path: str) -> str:
        """What Cray calls the field at a path of the manifest."""
        for name, each in self.fields.items():
            if (rest := path_below(f"spec.{each.key}", path)) is not None:
                return name + re.sub("(?<=[a-z])[A-Z]+", lambda word: f"_{word[0].lower()}", rest)
        return self.id_field if path == "metadata.name" else path


IMAGE = Form(
    "image",
    IMAGES,
    "image_id",
    {"imagename": Field("url"), "default": Field(LOGIN_DEFAULT, lambda v: values.flag(v) or None)},
    unique="imagename",
)
RESOURCE = Form(
    "resource specification",
    INSTANCE_TYPES,
    "resource_id",
    {
        "comment": Field("description"),
        "limit": Spread("limits", values.limits),
        "request": Spread("requests", values.requests),
    },
    check=values.check_requested_devices,
)
VOLUME = Form(
    "volume",
    UAI_VOLUMES,
    "volume_id",
    {
        "volumename": Field("volumeName"),
        "mount_path": Field("mountPath"),
        "volume_description": Field("source", values.source),
    },
    unique="volumename",
)
CLASS = Form(
    "class",
    UAI_CLASSES,
    "class_id",
    {
        "comment": Field("comment"),
        "default": Field("default", values.flag),
        "image_id": Field("image"),
        "resource_id": Field("instanceType"),
        "volume_list": Field("volumes", values.ids),
        "namespace": Field("namespace"),
        "priority_class_name": Field("priorityClassName"),
        "public_ip": Field("publicIp", values.flag),
        "opt_ports": Field("optPorts", values.ports),
        "replicas": Field("replicas", values.number),
        "service_account": Field("serviceAccount"),
        "tolerations": Field("tolerations", values.tolerations),
        "timeout": Field("timeout", values.timeout),
        "uai_compute_network": Field("computeNetwork", values.flag),
        "uai_creation_class": Field("creationClass"),
    },
)
FORMS = (IMAGE, RESOURCE, VOLUME, CLASS)

# The manifest that is stored under a name, or an empty one.
Stored = Callable[[Kind[Any], str], Document]


class Translated(WrittenMapping):
    """A manifest made from one of Cray's objects. `reword` puts an error in the writer's terms."""

    __slots__ = ("reword",)
    reword: Callable[[BadInput], BadInput]


def translated(
    form: Form, name: str, spec: Document, stored: Stored, reword: Callable[[BadInput], BadInput]
) -> Translated:
    if form is IMAGE:
        # As in the API, the url for GPUs follows the other, unless it was set apart.
        spec = dict(IMAGES.encode(spec, stored(form.kind, name)))
    manifest = Translated(form.kind.resource.header, metadata={"name": name}, spec=spec)
    manifest.line, manifest.lines = 1, {}
    manifest.reword = lambda error: reword(BadInput(form.own_name(error.field), error.problem))
    return manifest
