"""What must hold between UAI classes and what they use, as pure decisions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Conflict
from graphql_api.base.names import DNS_NAME, shortened
from graphql_api.catalog.images import IMAGES, LOGIN_DEFAULT, Image
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.catalog.uai_classes import UAI_CLASSES, UaiClass
from graphql_api.catalog.uai_volumes import UAI_VOLUMES, UaiVolume
from graphql_api.definitions.kind import Definition, Kind
from graphql_api.definitions.reader import Reader

Classes = Iterable[Definition[UaiClass]]
Find = Callable[[Kind[Any], str], Definition[Any] | None]

USED_KINDS: Mapping[str, Kind[Any]] = {
    "image": IMAGES,
    "instanceType": INSTANCE_TYPES,
    "volumes": UAI_VOLUMES,
    "creationClass": UAI_CLASSES,
}


def uses(manifest: Document) -> Iterator[tuple[Kind[Any], Reader]]:
    """Each name that a class gives, with its kind. The class may be malformed, or only a part."""
    for key, kind in USED_KINDS.items():
        field = Reader(dig(manifest, "spec", key), f"spec.{key}", ("spec", key))
        named = field.items() if isinstance(field.value, list) else [field]
        yield from ((kind, each) for each in named if DNS_NAME.allows(each.value))


def users_of(kind: Kind[Any], name: str, classes: Classes) -> list[Definition[UaiClass]]:
    def is_user(each: Definition[UaiClass]) -> bool:
        is_itself = kind is UAI_CLASSES and each.name == name
        named = (field.value for used, field in uses(each.manifest) if used is kind)
        return not is_itself and name in named

    return sorted(filter(is_user, classes), key=lambda each: each.name)


def check_unused(kind: Kind[Any], name: str, classes: Classes) -> None:
    if users := users_of(kind, name, classes):
        raise Conflict(
            f'The {kind.noun} "{name}" is used by {_named(users)}; change or delete '
            f"{'those' if users[1:] else 'that'} first."
        )


def check_no_uais(class_name: str, uais: list[str]) -> None:
    if uais:
        names = shortened(", ".join(uais), 200)
        raise Conflict(f'The UAI class "{class_name}" is used by {names}; delete such UAIs first.')


def check_uses(new: Definition[UaiClass], find: Find) -> None:
    """What the class names exists, is sound, and fits together."""
    mounted: dict[str, UaiVolume] = {}
    for kind, field in uses(new.manifest):
        used = find(kind, field.value)
        if used is None:
            raise field.error(f'there is no {kind.noun} "{field.value}"')
        if used.value is None:
            raise field.error(f'the {kind.noun} "{used.name}" is malformed; mend it first')
        if kind is UAI_CLASSES and used.value.is_broker:
            raise field.error(f'"{used.name}" is a broker too; name a class for users')
        if kind is IMAGES and used.value.group_name:
            raise field.error(
                f'the image "{used.name}" belongs to a group, whose admins could change what runs '
                "with the class's rights; name another"
            )
        if kind is UAI_VOLUMES:
            volume = used.value
            if other := mounted.get(volume.place):
                raise field.error(
                    f'the volumes "{other.volume_name}" and "{volume.volume_name}" are both '
                    f"mounted at {volume.place}; keep one"
                )
            mounted[volume.place] = volume


def check_class(new: Definition[UaiClass], classes: Classes, find: Find) -> None:
    check_uses(new, find)
    if new.value and new.value.is_broker and (brokers := users_of(UAI_CLASSES, new.name, classes)):
        field = Reader(new.manifest).at("spec", "creationClass")
        raise field.error(f"would make a broker of the creation class of {_named(brokers)}")


def check_image(new: Definition[Image], classes: Classes) -> None:
    """For a group's image, which no UAI may run."""
    spec = Reader(new.manifest).at("spec")
    if new.value and new.value.is_login_default:
        raise spec.at(LOGIN_DEFAULT).error("cannot be set in a group's image; choose another")
    if users := users_of(IMAGES, new.name, classes):
        raise spec.at("groupName").error(f"cannot be set in the image of {_named(users)}")


def check_volume(
    new: Definition[UaiVolume], volumes: Iterable[Definition[UaiVolume]], classes: Classes
) -> None:
    assert new.value
    spec, users = Reader(new.manifest).at("spec"), users_of(UAI_VOLUMES, new.name, classes)
    for other in volumes:
        if other.name == new.name or other.value is None:
            continue
        name = other.value.volume_name
        if name == new.value.volume_name:
            raise spec.at("volumeName").error(f'"{name}" is taken by the volume "{other.name}"')
        if other.value.place == new.value.place and (
            both := users_of(UAI_VOLUMES, other.name, users)
        ):
            raise spec.at("mountPath").error(
                f'is taken by the volume "{name}" in {_named(both)}; choose another path'
            )


def _named(classes: list[Definition[UaiClass]]) -> str:
    names = ", ".join(f'"{each.name}"' for each in classes)
    return f"the UAI class{'es' if classes[1:] else ''} {names}"
