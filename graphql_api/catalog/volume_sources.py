"""Checks a Kubernetes volume source against the client library's models of them all."""

import re
from typing import Any

from kubernetes_asyncio.client import models

from graphql_api.base.documents import Document
from graphql_api.base.names import shortened
from graphql_api.definitions.reader import Reader

_HOST_PATH_TYPES = (
    *("Directory", "DirectoryOrCreate", "File", "FileOrCreate"),
    *("Socket", "CharDevice", "BlockDevice"),
)
# The models do not say which fields a source cannot do without. These are the usual ones'.
_REQUIRED = {
    "V1ConfigMapVolumeSource": ("name",),
    "V1CSIVolumeSource": ("driver",),
    "V1HostPathVolumeSource": ("path",),
    "V1KeyToPath": ("key", "path"),
    "V1NFSVolumeSource": ("server", "path"),
    "V1PersistentVolumeClaimVolumeSource": ("claimName",),
    "V1SecretVolumeSource": ("secretName",),
}
_MODES = ("mode", "defaultMode")


def decode_source(given: Reader) -> Document:
    entries = given.required("give a source, such as hostPath, secret or nfs").entries()
    kinds = [key for key, entry in entries.items() if entry.value is not None]
    if len(kinds) != 1 or kinds == ["name"]:
        raise given.error("must have exactly one key, such as hostPath, secret or nfs")
    source: Document = _checked("V1Volume", given)
    given.at("hostPath", "path").absolute_path()
    given.at("hostPath", "type").choice(_HOST_PATH_TYPES)
    return source


def _checked(type_name: str, given: Reader) -> Any:
    """`type_name` is as the models write it: `str`, `list[V1KeyToPath]`, `dict(str, str)`."""
    if inner := re.fullmatch(r"list\[(.+)]", type_name):
        return [_checked(inner[1], item.required("remove the item")) for item in given.items()]
    if inner := re.fullmatch(r"dict[(\[]str, (.+)[)\]]", type_name):
        return {key: _checked(inner[1], entry) for key, entry in given.entries().items()}
    if type_name == "int":
        is_mode = given.path[-1] in _MODES
        return given.whole_number(most=0o777) if is_mode else given.whole_number()
    if type_name == "bool":
        return given.flag()
    if model := getattr(models, type_name, None):
        return _checked_object(model, given.required("give its fields, or {}"))
    return given.value if type_name == "object" else given.text()


def _checked_object(model: Any, given: Reader) -> Document:
    types = {model.attribute_map[name]: type_ for name, type_ in model.openapi_types.items()}
    result = {}
    for key, entry in given.entries().items():
        if entry.value is None:
            continue
        if key not in types:
            raise entry.error(f"is not known; use one of {shortened(', '.join(types), 600)}")
        result[key] = _checked(types[key], entry)
    for key in _REQUIRED.get(model.__name__, ()):
        given.at(key).required("Kubernetes needs it")
    return result
