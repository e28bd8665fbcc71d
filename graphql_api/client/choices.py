"""Fills in what a launch leaves out, where only one choice makes sense."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphql_api.base.documents import Document
from graphql_api.base.errors import Forbidden

OFFERS = """{ me { effectiveGroups { id name displayName problem
  instanceTypes { name displayName problem cpuLimit memoryLimit gpuLimit gpuMemory }
  images { name displayName problem type loginDefault } } } }"""

FIELDS = ("group", "instanceType", "image")


@dataclass(frozen=True)
class Choice:
    """The user has to pick one of `options` for `field`. `wrong` is what they gave, if anything."""

    field: str
    options: list[Document]
    wrong: str | None = None


def choose(
    groups: Sequence[Document], given: Mapping[str, str | None], defaults: Mapping[str, str]
) -> tuple[dict[str, str], list[Choice]]:
    """The fields that are settled, and the choices that are left."""
    if not groups:
        raise Forbidden("You are in no group. Ask an administrator to add you to one.")
    offers = [
        dict(zip(FIELDS, (group, size, image), strict=True))
        for group in groups
        for size in group["instanceTypes"] or ()
        for image in group["images"] or ()
    ]
    for field in filter(given.get, FIELDS):
        matching = _having(offers, field, given[field])
        is_own_group = field == "group" and any(_is_named(each, given[field]) for each in groups)
        if offers and not (matching or is_own_group):
            return {}, [Choice(field, _options(offers, field), given[field])]
        offers = matching
    if not offers:
        whose = f'The group "{given["group"]}" is' if given.get("group") else "Your groups are"
        raise Forbidden(f"{whose} granted no instance type or no image. Ask an administrator.")
    for is_sensible in (_is_sound, _is_for_jobs):
        offers = [*filter(is_sensible, offers)] or offers
    # The image follows the instance type, and never chooses it or the group that pays.
    suited = {_without_image(offer) for offer in offers if _suits(offer)}
    offers = [offer for offer in offers if _suits(offer) or _without_image(offer) not in suited]
    for field in FIELDS:
        offers = _having(offers, field, defaults.get(field)) or offers
    choices = [Choice(field, _options(offers, field)) for field in FIELDS]
    settled = {each.field: each.options[0]["name"] for each in choices if len(each.options) == 1}
    return settled, [each for each in choices if each.field not in settled]


def _having(offers: list[Document], field: str, name: str | None) -> list[Document]:
    return [offer for offer in offers if name and _is_named(offer[field], name)]


def _is_named(option: Document, name: str | None) -> bool:
    return name in (option["name"], option.get("id"))


def _options(offers: list[Document], field: str) -> list[Document]:
    by_name = {offer[field]["name"]: offer[field] for offer in offers}
    return [by_name[name] for name in sorted(by_name)]


def _is_sound(offer: Document) -> bool:
    return not any(part["problem"] for part in offer.values())


def _is_for_jobs(offer: Document) -> bool:
    return not offer["image"]["loginDefault"]


def _without_image(offer: Document) -> tuple[str, str]:
    return offer["group"]["name"], offer["instanceType"]["name"]


def _suits(offer: Document) -> bool:
    size, image = offer["instanceType"], offer["image"]
    other_kind = "cpu" if size["gpuLimit"] or size["gpuMemory"] else "gpu"
    return bool(image["type"] != other_kind)
