"""From the fields of a group in the API to Keycloak's attributes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL, check_text
from graphql_api.base.quantities import CPU, MEMORY, format_number, parse_quantity
from graphql_api.identity import model
from graphql_api.identity.account_steps import AttributeValues

# Keycloak answers a longer value with status 500.
LONGEST_VALUE = 255
LONGEST_DEADLINE = 2**31 - 1


@dataclass(frozen=True)
class _Field:
    attribute: str
    write: Callable[[str, Any], list[str]]
    admin_only: bool = True


def _text(field: str, value: str) -> list[str]:
    return [check_text(field, value, LONGEST_VALUE)] if value else []


def _namespace(field: str, value: str) -> list[str]:
    return [DNS_LABEL.check(field, value)] if value else []


def _usernames(field: str, value: str) -> list[str]:
    names = (check_text(field, name.strip().lower(), LONGEST_VALUE) for name in value.split(","))
    return sorted(set(filter(None, names)))


def _amount(resource: str, unit: str = "") -> Callable[[str, float], list[str]]:
    def write(field: str, value: float) -> list[str]:
        text = format_number(value) + unit
        try:
            parse_quantity(resource, text, g_is_gib=True)
        except ValueError as error:
            raise BadInput(field, str(error)) from None
        return [text]

    return write


_FIELDS = {
    "displayName": _Field(model.DISPLAY_NAME, _text, admin_only=False),
    "admins": _Field(model.ADMINS, _usernames, admin_only=False),
    "jobDefaultActiveDeadlineSeconds": _Field(
        model.DEFAULT_DEADLINE, _amount("seconds"), admin_only=False
    ),
    "namespace": _Field(model.NAMESPACE, _namespace),
    "queue": _Field(model.QUEUE, _text),
    "quotaCpu": _Field(model.USER_QUOTA[CPU], _amount(CPU)),
    "quotaMemory": _Field(model.USER_QUOTA[MEMORY], _amount(MEMORY, "G")),
    "quotaGpu": _Field(model.USER_QUOTA[model.GPU_POOL], _amount(model.GPU_POOL)),
    "projectQuotaCpu": _Field(model.GROUP_QUOTA[CPU], _amount(CPU)),
    "projectQuotaMemory": _Field(model.GROUP_QUOTA[MEMORY], _amount(MEMORY, "G")),
    "projectQuotaGpu": _Field(model.GROUP_QUOTA[model.GPU_POOL], _amount(model.GPU_POOL)),
}


def encode_attributes(fields: Mapping[str, Any]) -> AttributeValues:
    """The attributes that `fields` set. A field that is None removes its attribute."""
    return {
        _FIELDS[name].attribute: [] if value is None else _FIELDS[name].write(name, value)
        for name, value in fields.items()
    }


def admin_only_fields(attributes: AttributeValues) -> list[str]:
    return [name for name, f in _FIELDS.items() if f.admin_only and f.attribute in attributes]
