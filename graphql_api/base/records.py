"""Changed copies of frozen dataclasses, for the paths that make several for each pod."""

import dataclasses
from functools import cache
from typing import TYPE_CHECKING, Any

__all__ = ["replace"]


def _replace(record: Any, /, **changes: Any) -> Any:
    """`dataclasses.replace`, without a frozen constructor's slow setting of one field at a time."""
    kind: type = type(record)
    if names := _plain_fields(kind):
        values = vars(record) | changes
        # Any more is a cached property, which must not be copied, or a name that is no field.
        if len(values) == len(names) and names.issuperset(changes):
            copy: object = object.__new__(kind)
            object.__setattr__(copy, "__dict__", values)
            return copy
    return dataclasses.replace(record, **changes)


@cache
def _plain_fields(kind: type) -> frozenset[str]:
    """Empty unless its constructor does no more than to store its arguments."""
    fields = dataclasses.fields(kind)
    does_more = hasattr(kind, "__post_init__") or not all(each.init for each in fields)
    is_plain = not (does_more or hasattr(kind, "__slots__"))
    return frozenset(each.name for each in fields if is_plain)


if TYPE_CHECKING:
    from dataclasses import replace  # mypy checks the fields only for this one.
else:
    replace = _replace
