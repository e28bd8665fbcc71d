"""Places in a document, and the steps of a JSON patch (RFC 6902) that change them."""

from graphql_api.base.documents import Document, dig, nest

# The keys and list positions that lead to a value.
Pointer = tuple[str | int, ...]


def at(document: object, pointer: Pointer) -> object:
    """None where any part of it is missing."""
    for step in pointer:
        if isinstance(step, str):
            document = dig(document, step)
        else:
            document = document[step] if isinstance(document, list) else None
    return document


def json_pointer(pointer: Pointer) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in pointer)


def expecting(pointer: Pointer, value: object) -> Document:
    """The step that fails the whole patch unless `value` is there."""
    return {"op": "test", "path": json_pointer(pointer), "value": value}


def setting(pointer: Pointer, value: object) -> Document:
    return {"op": "add", "path": json_pointer(pointer), "value": value}


def setting_in(document: Document, pointer: Pointer, value: object) -> Document:
    """Like `setting`, but it also makes the mappings that `document` lacks above that place."""
    depth = len(pointer)
    while depth > 1 and at(document, pointer[: depth - 1]) is None:
        depth -= 1
    missing = [str(key) for key in pointer[depth:]]
    return setting(pointer[:depth], nest(missing, value) if missing else value)
