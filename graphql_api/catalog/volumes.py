"""The volumes that belong to people: a user's home, and a group's shared volume."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import CLAIMS, is_managed
from graphql_api.base.documents import Document, merged
from graphql_api.base.errors import BadInput, Conflict, Rejected
from graphql_api.base.names import DNS_NAME, as_label, escaped_as_jupyterhub
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.claims import Claim, decode_claim
from graphql_api.catalog.secret_editor import SecretEditor
from graphql_api.changes.model import Reversible, Step
from graphql_api.changes.object_steps import CreateObject, DeleteObject
from graphql_api.identity import model
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Attributes, Group, User
from graphql_api.identity.subjects import group_subject
from graphql_api.identity.system import default_home_size

_LONGEST_FOLDER = 200


def group_folder(name: str) -> str:
    """PrimeHub's spelling, where that is a valid name."""
    folded = model.folded_name(name)
    return (
        folded if DNS_NAME.allows(folded) and len(folded) <= _LONGEST_FOLDER else as_label(folded)
    )


def group_claim(name: str) -> str:
    return f"project-{group_folder(name)}"


def namesakes(directory: Directory, group: Group) -> list[Group]:
    """Other groups with a volume of the same name, which only Keycloak's console can make."""

    def claims_of(each: Group) -> list[str]:
        return [group_claim(each.name)] if model.SHARED_VOLUME_CAPACITY in each.attributes else []

    alike = directory.group_memo.indexed("by claim", claims_of, group_claim(group.name))
    return sorted((other for other in alike if other.id != group.id), key=lambda each: each.name)


@dataclass(frozen=True)
class Homes:
    catalog: Catalog
    directory: Directory
    kube: Kube

    def claim_name(self, user: User) -> str:
        """Moorage's own goes by id. JupyterHub's goes by name, so it counts only if it is newer
        than the user: an older one is that of somebody who had the name before.
        """
        own, hubs = as_label(f"home-{user.id}"), f"claim-{escaped_as_jupyterhub(user.username)}"
        earlier = self._claim(hubs)
        is_theirs = (
            earlier
            and user.created_ms
            and earlier.created_at.timestamp() >= user.created_ms // 1000
        )
        return hubs if is_theirs and not self._claim(own) else own

    async def ensure(self, user: User) -> bool:
        """Whether it had to be created. Without one, work runs with a scratch folder."""
        name = self.claim_name(user)
        if self._claim(name):
            return False
        size = user.attributes.amount(model.VOLUME_CAPACITY) or default_home_size(self.directory)
        try:
            created = await self.kube.create(CLAIMS, _claim_in(self.catalog, name, size))
        except Rejected:
            return await self.catalog.claims.refresh(self.catalog.namespace, name) is not None
        self.catalog.claims.absorb(created)
        return True

    def _claim(self, name: str) -> Claim | None:
        return self.catalog.claims.get(self.catalog.namespace, name)


@dataclass(frozen=True)
class GroupBelongings:
    catalog: Catalog
    directory: Directory
    secrets: SecretEditor
    kube: Kube
    # Given a subject and what people call it, raises Conflict while a workload mounts it.
    require_unmounted: Callable[[str, str], Awaitable[None]]

    async def provide(
        self, name: str, before: Attributes, after: Attributes
    ) -> Sequence[Reversible]:
        size, old_size = (each.amount(model.SHARED_VOLUME_CAPACITY) for each in (after, before))
        is_enabled = after.flag(model.SHARED_VOLUME)
        if not size or (size == old_size and (before.flag(model.SHARED_VOLUME) or not is_enabled)):
            return []
        found = await self.kube.get(CLAIMS, self.catalog.namespace, group_claim(name))
        if found is None:
            return [CreateObject(CLAIMS, self.claim_for(name, size))] if is_enabled else []
        if not old_size:
            # An earlier group of its name left this. A capacity is what marks a claim's owner.
            raise Conflict(
                f'sharedVolumeCapacity: the claim "{group_claim(name)}" already exists; '
                "delete that first",
                over=CLAIMS.plural,
            )
        if size not in (old_size, decode_claim(found).size):
            raise BadInput("sharedVolumeCapacity", "cannot change here; resize the claim first")
        return []

    def claim_for(self, group_name: str, size: int) -> Document:
        return _claim_in(self.catalog, group_claim(group_name), size)

    async def dispose(self, group: Group) -> Sequence[Step]:
        await self.require_unmounted(
            group_subject(group.id), f'The volume of the group "{group.name}"'
        )
        steps: list[Step] = []
        for secret in self.secrets.of_group(group.id):
            steps += self.secrets.removal(secret)
        if group.attributes.amount(model.SHARED_VOLUME_CAPACITY):
            await self.catalog.claims.refresh(self.catalog.namespace, group_claim(group.name))
        if claim := self._own_claim(group):
            steps.append(DeleteObject.of(CLAIMS, claim.identity))
        return steps

    def data_deleted_with(self, group: Group) -> list[str]:
        claim = self._own_claim(group)
        named = (f'the secret "{secret.name}"' for secret in self.secrets.of_group(group.id))
        return [*([claim.description] if claim else []), *named]

    def _own_claim(self, group: Group) -> Claim | None:
        claim = self.catalog.claims.get(self.catalog.namespace, group_claim(group.name))
        has_had_one = group.attributes.amount(model.SHARED_VOLUME_CAPACITY)
        if not (claim and has_had_one and is_managed(claim.identity)):
            return None
        return None if namesakes(self.directory, group) else claim


def _claim_in(catalog: Catalog, name: str, size: int) -> Document:
    place = {"metadata": {"namespace": catalog.namespace}}
    manifest: Document = merged(catalog.storage.claim(name, size), place)
    return manifest
