"""Images in the schema."""

from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root
from graphql_api.api.primehub import definitions
from graphql_api.api.primehub.definitions import DefinitionInput, DefinitionType
from graphql_api.api.primehub.links import GroupCreateManyInput, GroupUpdateManyInput
from graphql_api.api.primehub.lists import Listing, NamedOrder, NamedWhere, direction
from graphql_api.catalog import images as model
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Store

_ABOUT = {
    "type": "What it is built for: cpu, gpu, or both, which is the default.",
    "url": "Where it is pulled from, such as registry.example.com/team/image:tag.",
    "urlForGpu": "What a pod with GPUs pulls. It differs from `url` only for the type both.",
    "pullSecret": "The Secret, in the catalogue's namespace, that it is pulled with.",
    "groupName": "The group that it belongs to, if any. The name alone grants nothing.",
}


@strawberry.type(description="What a container runs.")
class Image(DefinitionType):
    type: str | None = about(_ABOUT["type"], default=None)
    url: str | None = about(_ABOUT["url"], default=None)
    url_for_gpu: str | None = about(_ABOUT["urlForGpu"], default=None)
    use_image_pull_secret: str | None = about(_ABOUT["pullSecret"], default=None)
    group_name: str | None = about(_ABOUT["groupName"], default=None)
    is_ready: bool | None = about("Whether it can be launched.", default=False)

    @classmethod
    def of(cls, info: Info, definition: Definition[model.Image]) -> Self:
        common, value = definitions.common_fields(_store(info), definition), definition.value
        if value is None:
            return cls(**common)
        return cls(
            **common,
            type=value.type,
            url=value.url,
            url_for_gpu=value.url_for_gpu,
            use_image_pull_secret=value.pull_secret or None,
            group_name=value.group_name or None,
            is_ready=True,
        )


@strawberry.input
class _ImageInput(DefinitionInput):
    type: str | None = optional(_ABOUT["type"])
    url: str | None = optional(_ABOUT["url"])
    url_for_gpu: str | None = optional(_ABOUT["urlForGpu"])
    use_image_pull_secret: str | None = optional(_ABOUT["pullSecret"])
    group_name: str | None = optional(_ABOUT["groupName"])


@strawberry.input(description="A new image. It needs a url.")
class ImageCreateInput(_ImageInput):
    name: str = definitions.new_name()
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


def _store(info: Info) -> Store[model.Image]:
    return info.context.services.catalog.images


def _is_visible(info: Info, name: str) -> bool:
    caller, role = info.context.caller, _store(info).roles(name).read
    is_granted = caller.directory.is_global(role) or any(role in g.roles for g in caller.groups())
    return is_granted or caller.is_admin


def _all(info: Info) -> list[Image]:
    """The images that the caller may use. An administrator sees all."""
    return [Image.of(info, each) for each in _store(info).all() if _is_visible(info, each.name)]


_LISTING = Listing(
    node=Image,
    where=ImageWhereInput,
    order=ImageOrderByInput,
    searched=("name", "display_name", "description", "type"),
    access=Access.READ,
)


@strawberry.type
class Query:
    images = _LISTING.plural(_all)
    images_connection = _LISTING.connection(_all)

    @root(Access.READ)
    def image(self, info: Info, where: ImageWhereUniqueInput) -> Image | None:
        """One image, or null if there is none that the caller may see."""
        found = _store(info).get(where.id)
        return Image.of(info, found) if found and _is_visible(info, found.name) else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_image(self, info: Info, data: ImageCreateInput) -> Image:
        """Creates the custom resource and the role `img:NAME`, or neither."""
        fields = definitions.spec_fields(data)
        return Image.of(info, await definitions.create(info, _store(info), data, fields))

    @root(Access.ADMIN)
    async def update_image(
        self, info: Info, data: ImageUpdateInput, where: ImageWhereUniqueInput
    ) -> Image | None:
        """Work that has been launched keeps the url that it was launched with."""
        fields = definitions.spec_fields(data)
        return Image.of(info, await definitions.update(info, _store(info), where.id, data, fields))

    @root(Access.ADMIN)
    async def delete_image(self, info: Info, where: ImageWhereUniqueInput) -> Image | None:
        """Deletes the custom resource and its role. Running work goes on; waiting work fails."""
        return Image.of(info, await definitions.delete(info, _store(info), where.id))
