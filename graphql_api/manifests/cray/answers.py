"""Definitions as Cray would show them. Nothing of what was applied is remembered for this."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import Resources, format_resources
from graphql_api.catalog.images import Image, default_login_image
from graphql_api.catalog.instance_types import InstanceType
from graphql_api.catalog.uai_classes import UaiClass, default_class
from graphql_api.catalog.uai_volumes import UaiVolume
from graphql_api.definitions.kind import Definition
from graphql_api.manifests.cray import spelling
from graphql_api.manifests.cray.forms import CLASS, IMAGE, RESOURCE, VOLUME, Form


class Answers:
    """Of the definitions at one moment."""

    def __init__(self, definitions: Mapping[Form, list[Definition[Any]]]) -> None:
        self._definitions = {
            form: {each.name: each for each in listed} for form, listed in definitions.items()
        }
        self._default_image = default_login_image(definitions[IMAGE])
        self._default_class = default_class(definitions[CLASS])
        self._fields: dict[Form, Callable[[Definition[Any], Any], Document]] = {
            IMAGE: self._image,
            RESOURCE: _resource,
            VOLUME: _volume,
            CLASS: self._class,
        }

    def all(self, form: Form) -> list[Document]:
        return [self.of(form, each) for each in self._definitions[form].values()]

    def named(self, form: Form, name: str) -> Document | None:
        definition = self._definitions[form].get(name)
        return self.of(form, definition) if definition else None

    def of(self, form: Form, definition: Definition[Any]) -> Document:
        value = definition.value
        fields = self._fields[form](definition, value) if value else {"problem": definition.problem}
        return dict(sorted({form.id_field: definition.name, **fields}.items()))

    def _image(self, definition: Definition[Image], image: Image) -> Document:
        return {"imagename": image.url, "default": definition.name == self._default_image}

    def _class(self, definition: Definition[UaiClass], value: UaiClass) -> Document:
        timeout = {key: str(n) for key, n in asdict(value.timeout).items() if n is not None}
        tolerations = dig(definition.manifest, "spec", "tolerations")
        return {
            "comment": value.comment,
            "default": definition.name == self._default_class,
            "image_id": value.image,
            "resource_id": value.instance_type or None,
            "volume_list": list(value.volumes),
            "namespace": value.namespace,
            "priority_class_name": value.priority_class_name,
            "public_ip": value.public_ip,
            "opt_ports": [str(port) for port in value.opt_ports],
            "replicas": value.replicas,
            "service_account": value.service_account or None,
            "tolerations": _as_json(spelling.snake_cased(spelling.TOLERATIONS, tolerations)),
            "timeout": timeout or None,
            "uai_compute_network": value.compute_network,
            "uai_creation_class": value.creation_class or None,
            "uai_image": self.named(IMAGE, value.image),
            "resource_config": self.named(RESOURCE, value.instance_type),
            "volume_mounts": [
                found for name in value.volumes if (found := self.named(VOLUME, name))
            ],
        }


def _resource(definition: Definition[InstanceType], size: InstanceType) -> Document:
    devices: Resources = {size.gpu_resource: size.gpus} if size.gpus else {}
    return {
        "comment": definition.description or "",
        "limit": _as_json(format_resources({**size.limits, **devices})),
        "request": _as_json(format_resources(size.requests)),
    }


def _volume(_definition: Definition[UaiVolume], volume: UaiVolume) -> Document:
    return {
        "volumename": volume.volume_name,
        "mount_path": volume.mount_path,
        "volume_description": spelling.snake_cased(spelling.VOLUME, volume.source),
    }


def _as_json(value: object) -> str | None:
    return json.dumps(value) if value else None
