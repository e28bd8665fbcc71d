"""Cray spells Kubernetes' objects as its Python client does, whose models know both spellings."""

from typing import Any

from kubernetes_asyncio.client import models

from graphql_api.definitions.reader import Reader
from graphql_api.manifests.shapes import unknown_field

VOLUME = "V1Volume"
TOLERATIONS = "list[V1Toleration]"


def camel_cased(type_name: str, given: Reader) -> Any:
    """The keys of a map, such as a CSI driver's attributes, are the user's and stay."""
    if item_type := _item_type(type_name):
        return [camel_cased(item_type, item) for item in given.items()]
    model = getattr(models, type_name, None)
    if model is None:
        return given.value
    result = {}
    for key, entry in given.entries().items():
        if key not in model.attribute_map:
            raise unknown_field(entry, model.attribute_map)
        if entry.value is not None:
            result[model.attribute_map[key]] = camel_cased(model.openapi_types[key], entry)
    return result


def snake_cased(type_name: str, stored: Any) -> Any:
    """What the models do not know stays as it is."""
    if (item_type := _item_type(type_name)) and isinstance(stored, list | tuple):
        return [snake_cased(item_type, item) for item in stored]
    model = getattr(models, type_name, None)
    if model is None or not isinstance(stored, dict):
        return stored
    names = {camel: snake for snake, camel in model.attribute_map.items()}
    return {
        names.get(key, key): snake_cased(model.openapi_types.get(names.get(key), ""), value)
        for key, value in stored.items()
    }


def _item_type(type_name: str) -> str | None:
    return type_name[len("list[") : -1] if type_name.startswith("list[") else None
