"""The steps of a JSON patch (RFC 6902), which is how a webhook changes an object."""

from graphql_api.base.documents import Document, nest
from graphql_api.foreign.kind import Pointer, at, json_pointer


def setting(document: Document, pointer: Pointer, value: object) -> Document:
    """The step that puts `value` at `pointer`, and makes the mappings that are missing above it."""
    depth = len(pointer)
    while depth > 1 and at(document, pointer[: depth - 1]) is None:
        depth -= 1
    missing = [str(key) for key in pointer[depth:]]
    return {
        "op": "add",
        "path": json_pointer(pointer[:depth]),
        "value": nest(missing, value) if missing else value,
    }
