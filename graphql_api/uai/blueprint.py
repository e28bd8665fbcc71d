"""Chooses what a UAI is made from: a class, or legacy mode's stand-in for one."""

from dataclasses import dataclass, replace
from typing import TypeVar

from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.base.quantities import CPU, GIB, MEMORY, MIB
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.images import Image, default_login_image
from graphql_api.catalog.instance_types import InstanceType
from graphql_api.catalog.uai_classes import UaiClass, default_class
from graphql_api.catalog.uai_relations import UaiRelations
from graphql_api.catalog.uai_volumes import UaiVolume
from graphql_api.definitions.store import Store
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.pods.launcher import launch_group
from graphql_api.uai.request import UaiRequest
from graphql_api.uai.snapshot import KEY_FOLDER
from graphql_api.workloads.spec import Use

T = TypeVar("T")

_PLAIN_SIZE = InstanceType({CPU: 500, MEMORY: GIB}, {}, 0, "", (), None, {}, ())
# A relay is busy only while data flows.
_BROKER_SIZE = replace(
    _PLAIN_SIZE, limits={CPU: 1000, MEMORY: 512 * MIB}, requests={CPU: 100, MEMORY: 256 * MIB}
)


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    class_name: str | None
    uai_class: UaiClass
    image: Image
    size: InstanceType
    size_name: str
    volumes: tuple[UaiVolume, ...]
    # A class's grant covers its image and instance type, so at most one of these is required.
    uses: tuple[Use, ...]
    warnings: tuple[str, ...]

    def payer(self, owner: Caller, named: str | None) -> Group:
        """The named group, or else the owner's first by name that has the grant."""
        directory, username = owner.directory, owner.user.username
        if not owner.user.enabled:
            raise Forbidden(f"The user {username} is disabled.")
        teams = (each for each in owner.groups() if each is not directory.everyone)
        groups = (
            sorted(teams, key=lambda g: g.name) if named is None else [launch_group(owner, named)]
        )
        if not groups:
            raise Forbidden(f"{username} is in no group that a UAI could be charged to.")
        for use in (use for use in self.uses if use.required):
            if not (groups := [each for each in groups if directory.holds(each, use.role)]):
                who = f'The group "{named}" is not' if named else f"No group of {username} is"
                raise Forbidden(
                    f'{who} granted the {use.noun} "{use.name}". An administrator can grant it.'
                )
        return groups[0]


class Blueprints:
    def __init__(self, catalog: Catalog, relations: UaiRelations, default_size: str | None) -> None:
        self._catalog = catalog
        self._relations = relations
        self._default_size = default_size

    def choose(self, request: UaiRequest) -> Blueprint:
        classes = self._catalog.uai_classes
        name = default_class(classes.all()) if request.uai_class is None else request.uai_class
        if name is None:
            return self._without_class(request)
        if (definition := classes.get(name)) is None:
            raise NotFound(classes.kind.noun, name)
        if (problem := self._relations.problem_of(definition)) or definition.value is None:
            raise BadInput("uaiClass", f'the UAI class "{name}" cannot be used: {problem}')
        overridden = (("image", request.image), ("ports", request.ports))
        return self._of(
            name,
            definition.value,
            _use(classes, name, required=True),
            [f'The class "{name}" decides the {what}.' for what, given in overridden if given],
        )

    def _without_class(self, request: UaiRequest) -> Blueprint:
        """It gives away every volume, so an administrator opts in, by naming a default image."""
        images = self._catalog.images
        if (default := default_login_image(images.all())) is None:
            raise BadInput(
                "uaiClass",
                "there is no default class and no default image; an administrator can set one",
            )
        stand_in = UaiClass(
            image=request.image or default,
            volumes=tuple(sorted(each.name for each in self._catalog.uai_volumes.all())),
            public_ip=True,
            opt_ports=tuple(dict.fromkeys(request.ports)),
        )
        grant = _use(images, stand_in.image, required=True) if stand_in.image != default else None
        return self._of(None, stand_in, grant, [])

    def _of(
        self, name: str | None, uai_class: UaiClass, grant: Use | None, warnings: list[str]
    ) -> Blueprint:
        catalog = self._catalog
        image = _sound(catalog.images, "image", uai_class.image)
        if image.group_name:
            raise BadInput("image", f'"{uai_class.image}" belongs to a group; choose another')
        uses = [_use(catalog.images, uai_class.image)]
        size, default = (
            (_BROKER_SIZE, "") if uai_class.is_broker else (_PLAIN_SIZE, self._default_size)
        )
        if size_name := uai_class.instance_type or default:
            field = "instanceType" if uai_class.instance_type else "MOORAGE_UAI_INSTANCE_TYPE"
            size = _sound(catalog.instance_types, field, size_name)
            uses.append(_use(catalog.instance_types, size_name))
        volumes = self._volumes(uai_class.volumes, warnings)
        return Blueprint(
            class_name=name,
            uai_class=uai_class,
            image=image,
            size=size,
            size_name=size_name or "",
            volumes=volumes,
            uses=(*filter(None, [grant]), *uses),
            warnings=tuple(warnings),
        )

    def _volumes(self, ids: tuple[str, ...], warnings: list[str]) -> tuple[UaiVolume, ...]:
        by_place: dict[str, UaiVolume] = {}
        for definition in filter(None, map(self._catalog.uai_volumes.get, ids)):
            if (volume := definition.value) is None:
                problem = definition.problem
            elif f"{volume.place}/".startswith(f"{KEY_FOLDER}/"):
                problem = f"the host key is mounted at {KEY_FOLDER}"
            elif other := by_place.get(volume.place):
                problem = f'"{other.volume_name}" is mounted at {volume.place}'
            else:
                by_place[volume.place] = volume
                continue
            warnings.append(f'The volume "{definition.name}" is left out: {problem}.')
        return tuple(by_place.values())


def _use(store: Store[T], name: str, *, required: bool = False) -> Use:
    return Use(store.kind.noun, name, store.roles(name).read, required, subject=store.subject(name))


def _sound(store: Store[T], field: str, name: str) -> T:
    if (definition := store.get(name)) is None:
        raise BadInput(field, f'there is no {store.kind.noun} "{name}"')
    if definition.value is None:
        raise BadInput(field, f'the {store.kind.noun} "{name}" is malformed: {definition.problem}')
    return definition.value
