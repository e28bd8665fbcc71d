"""Reads Cray's values, as a file has them and as a query does, where each of them is text."""

import contextlib
import re
from dataclasses import replace

import orjson

from graphql_api.base.documents import Document
from graphql_api.base.names import EXTENDED_RESOURCE, is_numeral, shortened
from graphql_api.base.quantities import CPU, MEMORY, NVIDIA_GPU, format_quantity
from graphql_api.catalog.uai_classes import TIMEOUTS
from graphql_api.definitions.reader import Reader
from graphql_api.manifests.cray.spelling import TOLERATIONS, VOLUME, camel_cased
from graphql_api.manifests.scalars import Respelt
from graphql_api.manifests.shapes import unknown_field

_MOST_DIGITS = 15


def flag(given: Reader) -> bool:
    if isinstance(given.value, Respelt):
        given = replace(given, value=given.value.written)
    return given.flag()


def number(given: Reader) -> int:
    if not is_numeral(written := str(given.value).strip(), _MOST_DIGITS):
        found = shortened(repr(given.value), 60)
        raise given.error(f"is {found}, but must be a whole number, 0 or more")
    return int(written)


def ids(given: Reader) -> list[str]:
    return [item.required("give an id").text() for item in _items(given)]


def ports(given: Reader) -> list[int]:
    return [number(item) for item in _items(given)]


def timeout(given: Reader) -> Document:
    entries = _from_json(given).entries()
    for key, entry in entries.items():
        if key not in TIMEOUTS:
            raise unknown_field(entry, TIMEOUTS)
    return {key: number(entry) for key, entry in entries.items() if entry.is_set}


def tolerations(given: Reader) -> list[Document]:
    return list(camel_cased(TOLERATIONS, _from_json(given)))


def source(given: Reader) -> Document:
    return dict(camel_cased(VOLUME, _from_json(given)))


def limits(given: Reader) -> Document:
    """As keys of an instance type's spec."""
    amounts = _from_json(given)
    spec = _cpu_and_memory("limits", amounts) | {"limits.gpu": None}
    for index, (resource, entry) in enumerate(_devices(amounts).items()):
        if index:
            raise entry.error("is a second kind of device; an instance type has one")
        count = entry.quantity(resource)
        spec |= {"limits.gpu": count, "gpuResourceName": resource}
        if resource == NVIDIA_GPU:
            spec[f"limits.{NVIDIA_GPU}"] = count  # For PrimeHub's older readers.
    return spec


def requests(given: Reader) -> Document:
    return _cpu_and_memory("requests", _from_json(given))


def check_requested_devices(given: Reader) -> None:
    """Only the limit of a device is stored, since Kubernetes wants its request to be the same."""
    limit = _from_json(given.at("limit"))
    for resource, entry in _devices(_from_json(given.at("request"))).items():
        if entry.quantity(resource) != limit.at(resource).quantity(resource):
            raise entry.error("differs from its limit; give the same in both, or leave it out here")


def _cpu_and_memory(side: str, amounts: Reader) -> Document:
    spec: Document = {}
    for resource in (CPU, MEMORY):
        amount = amounts.at(resource).quantity(resource)
        text = None if amount is None else format_quantity(resource, amount)
        # Cray's G is Kubernetes', and an instance type would read it as GiB.
        spec[f"{side}.{resource}"] = text and re.sub("G$", "000M", text)
    return spec


def _devices(amounts: Reader) -> dict[str, Reader]:
    devices = {key: entry for key, entry in amounts.entries().items() if key not in (CPU, MEMORY)}
    for resource, entry in devices.items():
        if not EXTENDED_RESOURCE.allows(resource):
            raise entry.error(f"is not known; use {CPU}, {MEMORY} or a device like {NVIDIA_GPU}")
    return devices


def _items(given: Reader) -> list[Reader]:
    if isinstance(given.value, str):
        given = replace(given, value=[item.strip() for item in given.value.split(",")])
    return given.items()


def _from_json(given: Reader) -> Reader:
    if not (isinstance(given.value, str) and given.is_set):
        return given
    with contextlib.suppress(orjson.JSONDecodeError):
        return replace(given, value=orjson.loads(given.text()))
    raise given.error(f"is {shortened(repr(given.value), 60)}, which is not JSON")
