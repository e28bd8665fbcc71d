"""Images in the schema."""

from collections.abc import Iterable
from enum import Enum
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub import absent, definitions
from graphql_api.api.primehub.definitions import DefinitionInput, DefinitionType
from graphql_api.api.primehub.links import GroupCreateManyInput, GroupUpdateManyInput, grant_edit
from graphql_api.api.primehub.lists import Edge, Listing, NamedOrder, NamedWhere, direction
from graphql_api.app.services import Services
from graphql_api.base.documents import dig
from graphql_api.base.errors import BadInput, Forbidden, NotOffered
from graphql_api.base.picks import Mask, among, among_usual
from graphql_api.base.rows import Rows
from graphql_api.catalog import images as model
from graphql_api.catalog.group_images import check_image_change
from graphql_api.definitions.editor import Veto
from graphql_api.definitions.grants import GrantEdit
from graphql_api.definitions.kind import Definition, Fields
from graphql_api.definitions.store import Store

_ABOUT = {
    "type": "What it is built for: cpu, gpu, or both, which is the default.",
    "url": "Where it is pulled from, such as registry.example.com/team/image:tag.",
    "urlForGpu": "What a pod with GPUs pulls. It differs from `url` only for the type both.",
    "pullSecret": "The Secret, in the catalogue's namespace, that it is pulled with.",
    "otherTags": "Whether a launch may name another tag or digest of its repository.",
    "loginDefault": "Whether it is the one image that UAIs run where there is no default class.",
    "groupName": "The group whose admins manage it, if any. The name alone grants nothing.",
}


@strawberry.type(description="What a container runs.")
class Image(DefinitionType):
    type: str | None = about(_ABOUT["type"], default=None)
    url: str | None = about(_ABOUT["url"], default=None)
    url_for_gpu: str | None = about(_ABOUT["urlForGpu"], default=None)
    use_image_pull_secret: str | None = about(_ABOUT["pullSecret"], default=None)
    group_name: str | None = about(_ABOUT["groupName"], default=None)
    allow_other_tags: bool | None = about(_ABOUT["otherTags"], default=None)
    login_default: bool | None = about(_ABOUT["loginDefault"], default=None)
    image_spec: absent.ImageSpec | None = absent.neutral(absent.BUILDER)
    job_status: absent.JobStatus | None = absent.neutral(absent.BUILDER)
    log_endpoint: str | None = absent.neutral(absent.BUILDER)
    is_ready: bool | None = about("Whether it can be launched.", default=False)

    @property
    def role(self) -> str:
        return self.store.roles(self.name).read

    @classmethod
    def of(cls, store: Store[model.Image], definition: Definition[model.Image]) -> Self:
        common, value = definitions.common_fields(store, definition), definition.value
        if value is None:
            return cls(**common)
        return cls(
            **common,
            type=value.type,
            url=value.url,
            url_for_gpu=value.url_for_gpu,
            use_image_pull_secret=dig(definition.manifest, "spec", "pullSecret"),
            group_name=value.group_name or None,
            allow_other_tags=value.allows_other_tags,
            login_default=value.is_login_default,
            is_ready=True,
        )


@strawberry.input
class _ImageInput(DefinitionInput):
    type: str | None = optional(_ABOUT["type"])
    url: str | None = optional(_ABOUT["url"])
    url_for_gpu: str | None = optional(_ABOUT["urlForGpu"])
    use_image_pull_secret: str | None = optional(_ABOUT["pullSecret"])
    group_name: str | None = optional(_ABOUT["groupName"])
    allow_other_tags: bool | None = optional(_ABOUT["otherTags"])
    login_default: bool | None = optional(_ABOUT["loginDefault"])


@strawberry.input(description="A new image. It needs a url.")
class ImageCreateInput(_ImageInput):
    name: str = definitions.new_name()
    image_spec: absent.ImageSpecUpdateInput | None = absent.refused(absent.BUILDER)
    groups: GroupCreateManyInput | None = optional("The groups that may use it.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class ImageUpdateInput(_ImageInput):
    name: str | None = definitions.same_name()
    groups: GroupUpdateManyInput | None = optional("The groups that gain and lose it.")


@strawberry.input(description="Names one image.")
class ImageWhereUniqueInput:
    id: strawberry.ID = about("Its name.")


@strawberry.input(description="Every condition that is given must hold.")
class ImageWhereInput(NamedWhere):
    group_name_contains: str | None = optional(
        "Part of its group's name.", name="groupName_contains"
    )
    type_contains: str | None = optional("Part of the type.", name="type_contains")
    description_contains: str | None = optional(
        "Part of the description.", name="description_contains"
    )
    any_of: list["ImageWhereInput | None"] | None = optional("One must hold.", name="_or")


@strawberry.input(description="Give one field. The default is by name.")
class ImageOrderByInput(NamedOrder):
    description: str | None = direction()
    type: str | None = direction()


@strawberry.enum(description="Which images to list.")
class QueryImageMode(Enum):
    SYSTEM_ONLY = strawberry.enum_value("system", description="Those that belong to no group.")
    GROUP_ONLY = strawberry.enum_value("group", description="Those that belong to a group.")
    ALL = strawberry.enum_value("all", description="Both.")


@strawberry.type(description="One page of a group's own images.")
class GroupImageConnection:
    page_info: PageInfo = about("Where the page lies.")
    edges: list[Edge[Image] | None] = about("Its rows. A page past the end has none.")


def in_mode(images: Iterable[Image], mode: QueryImageMode | None) -> list[Image]:
    if mode in (None, QueryImageMode.ALL):
        return list(images)
    of_groups = mode is QueryImageMode.GROUP_ONLY
    return [image for image in images if bool(image.group_name) is of_groups]


def _store(info: Info) -> Store[model.Image]:
    return info.context.services.catalog.images


def _oversees(info: Info, definition: Definition[model.Image]) -> bool:
    caller = info.context.caller
    group = caller.directory.find_group(definition.value.group_name) if definition.value else None
    return caller.sees_all or (group is not None and caller.oversees(group))


def _is_visible(info: Info, definition: Definition[model.Image]) -> bool:
    caller, role = info.context.caller, _store(info).roles(definition.name).read
    return _oversees(info, definition) or caller.holds(role)


def _all(info: Info, mode: QueryImageMode | None = QueryImageMode.ALL) -> list[Image]:
    """The images that the caller may use or manage. An administrator sees all."""
    return _kept(_store(info), mode or QueryImageMode.ALL)


def _kept(store: Store[model.Image], mode: QueryImageMode) -> Rows[Image]:
    def row_of(stored: Definition[model.Image]) -> Image | None:
        return next(iter(in_mode([Image.of(store, stored)], mode)), None)

    return store.mirror.memo.rows((_kept, mode), row_of, "name")


def _visible_among(info: Info, rows: Rows[Image]) -> Mask | None:
    """`_is_visible`, for all rows at once."""
    caller, catalog = info.context.caller, info.context.services.catalog
    if caller.sees_all:
        return None
    groups = caller.groups()
    owners = (each for group in groups for each in (group.name, group.id))
    owned = (each for owner in owners for each in catalog.images_of(owner))
    overseen = {catalog.images.roles(each.name).read for each in owned if _oversees(info, each)}
    granted = among(rows, "role", overseen.union(*(each.roles for each in groups)))
    return granted | _global_among(rows, info.context.services)


def _global_among(rows: Rows[Image], services: Services) -> Mask:
    everyone = services.directory.everyone
    return among_usual(rows, "role", everyone.roles if everyone else frozenset())


def _of_group(info: Info, where: ImageWhereInput | None = None) -> list[Image]:
    """A group's own images, for its admins. `groupName_contains` must name the group."""
    caller = info.context.caller
    name = where.group_name_contains if where else None
    if not name:
        raise BadInput("where.groupName_contains", "is missing; name the group")
    group = caller.directory.find_group(name)
    if not (caller.sees_all or (group and caller.oversees(group))):
        raise Forbidden(f'where.groupName_contains: you are not an admin of a group "{name}".')
    if group is None:
        return _all(info)
    # A whole name means that group, and not the others whose names contain it.
    return [
        Image.of(_store(info), each) for each in info.context.services.catalog.images_of(group.name)
    ]


def _veto(info: Info, name: str, fields: Fields, edit: GrantEdit) -> Veto:
    async def veto(stored: Definition[model.Image]) -> None:
        check_image_change(info.context.caller, stored, _store(info).roles(name).read, fields, edit)

    return veto


_LISTING = Listing(
    node=Image,
    where=ImageWhereInput,
    order=ImageOrderByInput,
    searched=("name", "display_name", "description", "type"),
    access=Access.READ,
    visible=_visible_among,
)


def prepare(services: Services) -> None:
    for mode in QueryImageMode:
        _LISTING.prepare(rows := _kept(services.catalog.images, mode))
        _global_among(rows, services)
    services.catalog.images_of("")  # The first look builds the index for all groups.


@strawberry.type
class Query:
    images = _LISTING.plural(_all, hub=True)
    images_connection = _LISTING.connection(_all, hub=True)
    group_images_connection = _LISTING.connection(_of_group, shape=GroupImageConnection)

    @root(Access.READ, hub=True)
    def image(self, info: Info, where: ImageWhereUniqueInput) -> Image | None:
        """One image, or null if there is none that the caller may see."""
        found = _store(info).get(where.id)
        return Image.of(_store(info), found) if found and _is_visible(info, found) else None


@strawberry.type
class Mutation:
    @root(Access.MANAGE)
    async def create_image(self, info: Info, data: ImageCreateInput) -> Image:
        """Creates the custom resource and the role `img:NAME`, or neither. It needs an
        administrator, or an admin of the group in `groupName`, who can grant it only there.
        """
        fields = definitions.spec_fields(data, "image_spec")
        role = _store(info).roles(data.name).read
        check_image_change(info.context.caller, None, role, fields, grant_edit(data))
        if data.image_spec and data.image_spec.asks_for_a_build():
            raise NotOffered("imageSpec", "image builds", "push the image and give its url")
        return Image.of(_store(info), await definitions.create(info, _store(info), data, fields))

    @root(Access.MANAGE)
    async def update_image(
        self, info: Info, data: ImageUpdateInput, where: ImageWhereUniqueInput
    ) -> Image | None:
        """It needs an administrator, or an admin of the image's group. Work that has been launched
        keeps its url.
        """
        fields = definitions.spec_fields(data)
        veto = _veto(info, where.id, fields, grant_edit(data))
        return Image.of(
            _store(info), await definitions.update(info, _store(info), where.id, data, fields, veto)
        )

    @root(Access.MANAGE)
    async def delete_image(self, info: Info, where: ImageWhereUniqueInput) -> Image | None:
        """Deletes the custom resource and its role. It needs an administrator, or an admin of the
        image's group. Running work goes on; waiting work fails. One that a UAI class uses stays.
        """
        veto = _veto(info, where.id, {}, GrantEdit())
        return Image.of(_store(info), await definitions.delete(info, _store(info), where.id, veto))
