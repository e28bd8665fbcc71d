"""From the fields of a group in the API to Keycloak's attributes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from graphql_api.backends.keycloak import LONGEST_VALUE
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL, DNS_NAME, VARIABLE, check_text, is_numeral
from graphql_api.base.quantities import (
    CPU,
    MEMORY,
    NVIDIA_GPU,
    format_gibibytes,
    format_number,
    may_be_class,
    parse_quantity,
)
from graphql_api.identity import model
from graphql_api.identity.lookups import AttributeValues

USER_VOLUME_CAPACITY = "user-volume-capacity"
DEPLOYMENT = "enabled-deployment"
MAX_DEPLOY = "max-deploy"
TRACKING_URI = "mlflow-tracking-uri"
TRACKING_UI = "mlflow-ui-url"
TRACKING_ENVS = "mlflow-tracking-envs"
ARTIFACT_ENVS = "mlflow-artifact-envs"
# They often hold the keys of an object store.
CONFIDENTIAL = (TRACKING_ENVS, ARTIFACT_ENVS)

_AMOUNTS = (
    *model.USER_QUOTA.values(),
    *model.GROUP_QUOTA.values(),
    model.SHARED_VOLUME_CAPACITY,
    USER_VOLUME_CAPACITY,
)


@dataclass(frozen=True)
class Form:
    """From a field's name and value to an attribute's values, and from an attribute back."""

    write: Callable[[str, Any], list[str]]
    # None for what is absent or malformed.
    read: Callable[[model.Attributes, str], Any]


@dataclass(frozen=True)
class _Field:
    attribute: str
    form: Form
    admin_only: bool = True


def _text(field: str, value: str) -> list[str]:
    return [check_text(field, value, LONGEST_VALUE)] if value else []


def _label(field: str, value: str) -> list[str]:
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


def _flag(_field: str, value: bool) -> list[str]:
    return [json.dumps(value)]


def _variables(field: str, value: object) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise BadInput(field, "must be a list of objects with a name and a value")
    pairs = {VARIABLE.check(field, each.get("name")): each.get("value") or "" for each in value}
    return [check_text(field, f"{name}={text}", LONGEST_VALUE) for name, text in pairs.items()]


def _class_counts(field: str, value: object) -> list[str]:
    if not isinstance(value, dict):
        raise BadInput(field, 'must be an object such as {"nvidia.tesla.k80": 5}')
    for name, count in value.items():
        if not may_be_class(DNS_NAME.check(field, name)):
            raise BadInput(field, f"{name} is a resource, and not a class; use its own quota")
        if not is_numeral(str(count), 9):
            raise BadInput(field, f"{name} needs a whole number of devices, 0 or more")
    return [
        check_text(field, f"{name}={int(n)}", LONGEST_VALUE) for name, n in sorted(value.items())
    ]


def _counts_by_class(attributes: model.Attributes, name: str) -> dict[str, int] | None:
    pairs = attributes.pairs(name).items()
    return {key: int(count) for key, count in pairs if is_numeral(count, 9)} or None


def _number(resource: str, of: Callable[[int], float]) -> Callable[[model.Attributes, str], Any]:
    def read(attributes: model.Attributes, name: str) -> float | None:
        amount = attributes.amount(name, resource)
        return None if amount is None else of(amount)

    return read


def _pairs(attributes: model.Attributes, name: str) -> list[dict[str, str]] | None:
    return [{"name": key, "value": value} for key, value in attributes.pairs(name).items()] or None


gibibytes = _amount("storage", "G")

TEXT = Form(_text, model.Attributes.text)
LABEL = Form(_label, model.Attributes.text)
FLAG = Form(_flag, model.Attributes.flag)
USERNAMES = Form(_usernames, lambda attributes, name: ",".join(attributes.get(name, ())))
VARIABLES = Form(_variables, _pairs)
CLASS_COUNTS = Form(_class_counts, _counts_by_class)
CORES = Form(_amount(CPU), _number(CPU, lambda millicores: millicores / 1000))
COUNT = Form(_amount("count"), _number(NVIDIA_GPU, int))
GIBIBYTES = Form(gibibytes, _number(MEMORY, lambda size: float(format_gibibytes(size))))

# By their names in the API, which are also those in a Group's manifest.
FIELDS = {
    "enabledSharedVolume": _Field(model.SHARED_VOLUME, FLAG),
    "sharedVolumeCapacity": _Field(model.SHARED_VOLUME_CAPACITY, GIBIBYTES),
    "homeSymlink": _Field(model.HOME_SYMLINK, FLAG),
    "launchGroupOnly": _Field(model.LAUNCH_GROUP_ONLY, FLAG),
    "userVolumeCapacity": _Field(USER_VOLUME_CAPACITY, GIBIBYTES),
    "enabledDeployment": _Field(DEPLOYMENT, FLAG),
    "maxDeploy": _Field(MAX_DEPLOY, COUNT),
    "trackingUri": _Field(TRACKING_URI, TEXT, admin_only=False),
    "uiUrl": _Field(TRACKING_UI, TEXT, admin_only=False),
    "trackingEnvs": _Field(TRACKING_ENVS, VARIABLES, admin_only=False),
    "artifactEnvs": _Field(ARTIFACT_ENVS, VARIABLES, admin_only=False),
    "displayName": _Field(model.DISPLAY_NAME, TEXT, admin_only=False),
    "admins": _Field(model.ADMINS, USERNAMES, admin_only=False),
    "jobDefaultActiveDeadlineSeconds": _Field(model.DEFAULT_DEADLINE, COUNT, admin_only=False),
    "jobMaxActiveDeadlineSeconds": _Field(model.LONGEST_DEADLINE, COUNT),
    "namespace": _Field(model.NAMESPACE, LABEL),
    "queue": _Field(model.QUEUE, TEXT),
    "classQuotas": _Field(model.CLASS_QUOTAS, CLASS_COUNTS),
    "quotaCpu": _Field(model.USER_QUOTA[CPU], CORES),
    "quotaMemory": _Field(model.USER_QUOTA[MEMORY], GIBIBYTES),
    "quotaGpu": _Field(model.USER_QUOTA[model.GPU_POOL], COUNT),
    "projectQuotaCpu": _Field(model.GROUP_QUOTA[CPU], CORES),
    "projectQuotaMemory": _Field(model.GROUP_QUOTA[MEMORY], GIBIBYTES),
    "projectQuotaGpu": _Field(model.GROUP_QUOTA[model.GPU_POOL], COUNT),
}


def encode_attributes(fields: Mapping[str, Any]) -> AttributeValues:
    """The attributes that `fields` set. A field that is None removes its attribute."""
    return {
        FIELDS[name].attribute: [] if value is None else FIELDS[name].form.write(name, value)
        for name, value in fields.items()
    }


def differences(wanted: AttributeValues, stored: AttributeValues) -> AttributeValues:
    """Of amounts, not of their spellings: "64G" and "64Gi" are the same here."""
    before, after = model.Attributes(stored), model.Attributes(wanted)

    def is_same(key: str) -> bool:
        if key in _AMOUNTS and (amount := after.amount(key, CPU)) is not None:
            return amount == before.amount(key, CPU)
        return sorted(wanted[key]) == sorted(stored.get(key, ()))

    return {key: values for key, values in wanted.items() if not is_same(key)}


def admin_only_fields(changed: AttributeValues, stored: AttributeValues) -> list[str]:
    """A form sends false for a switch that was never set, which changes nothing."""
    return [
        name
        for name, each in FIELDS.items()
        if each.admin_only and each.attribute in changed
        if each.form is not FLAG or each.attribute in stored or changed[each.attribute] != ["false"]
    ]


def with_volume_defaults(wanted: AttributeValues, stored: AttributeValues) -> AttributeValues:
    before, after = model.Attributes(stored), model.Attributes(stored | wanted)
    if before.flag(model.SHARED_VOLUME) or not after.flag(model.SHARED_VOLUME):
        return wanted
    if not after.amount(model.SHARED_VOLUME_CAPACITY):
        raise BadInput("sharedVolumeCapacity", "must be above 0 to enable the shared volume")
    launch_group_only = after.get(model.LAUNCH_GROUP_ONLY) or ["true"]
    return wanted | {model.HOME_SYMLINK: ["true"], model.LAUNCH_GROUP_ONLY: launch_group_only}


def mlflow_variables(group: model.Group) -> dict[str, str]:
    attributes = group.attributes
    urls = {"MLFLOW_TRACKING_URI": TRACKING_URI, "MLFLOW_UI_URL": TRACKING_UI}
    return {
        **{name: text for name, key in urls.items() if (text := attributes.text(key))},
        **attributes.pairs(TRACKING_ENVS),
        **attributes.pairs(ARTIFACT_ENVS),
    }
