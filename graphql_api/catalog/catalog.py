"""All that may be run, and who may run it."""

import asyncio
from collections.abc import Collection, Iterable
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import CLAIMS, SECRETS
from graphql_api.catalog.claims import Claim, Storage, decode_claim
from graphql_api.catalog.datasets import Dataset, dataset_kind
from graphql_api.catalog.images import IMAGES, Image
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.catalog.secrets import decode_secret
from graphql_api.catalog.uai_classes import UAI_CLASSES
from graphql_api.catalog.uai_volumes import UAI_VOLUMES
from graphql_api.definitions.companions import goes_with
from graphql_api.definitions.grants import Granted, granted_to
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Store
from graphql_api.identity.model import Group

# A subject of every change to a UAI class or volume, since their rules span them all.
UAI_LOCK = "UAICatalog/all"


class Catalog:
    def __init__(self, kube: Kube, *, namespace: str, role_prefix: str, storage: Storage) -> None:
        self.namespace = namespace
        self.instance_types = Store(INSTANCE_TYPES, kube, namespace, role_prefix)
        self.images = Store(IMAGES, kube, namespace, role_prefix)
        self.datasets = Store(dataset_kind(storage), kube, namespace, role_prefix)
        self.uai_volumes = Store(UAI_VOLUMES, kube, namespace, role_prefix)
        self.uai_classes = Store(UAI_CLASSES, kube, namespace, role_prefix)
        self.claims = Mirror(kube, CLAIMS, decode_claim, namespace=namespace)
        self.secrets = Mirror(kube, SECRETS, decode_secret, namespace=namespace)
        self.storage = storage

    @property
    def stores(self) -> tuple[Store[Any], ...]:
        return (self.instance_types, self.images, self.datasets, self.uai_volumes, self.uai_classes)

    @property
    def mirrors(self) -> tuple[Mirror[Any], ...]:
        return (self.claims, self.secrets, *(store.mirror for store in self.stores))

    def images_of(self, group_name: str) -> list[Definition[Image]]:
        """Those with exactly that `groupName`, by name."""

        def owners_of(image: Definition[Image]) -> list[str]:
            return [image.value.group_name] if image.value else []

        own = self.images.mirror.memo.indexed("by group", owners_of, group_name)
        return sorted(own, key=lambda each: each.name)

    def claim_of(self, dataset: Dataset) -> Claim | None:
        return self.claims.get(self.namespace, dataset.claim) if dataset.claim else None

    def data_deleted_with(self, dataset: Dataset) -> list[str]:
        claim = self.claim_of(dataset)
        is_doomed = claim and goes_with(self.datasets, dataset.name, CLAIMS, claim.identity)
        return [claim.description] if claim and is_doomed else []

    def datasets_for(
        self, launch_groups: Iterable[Group], other_groups: Iterable[Group]
    ) -> list[Granted[Dataset]]:
        """A user's other groups lend, for reading, those that are not tied to the launch group."""
        lent = {
            each.definition.name: Granted(each.definition, writable=False)
            for each in granted_to(self.datasets, other_groups)
            if each.definition.value and not each.definition.value.launch_group_only
        }
        own = {each.definition.name: each for each in granted_to(self.datasets, launch_groups)}
        return [granted for _, granted in sorted((lent | own).items())]

    async def reread(self, subjects: Collection[str]) -> None:
        """Datasets with their claims, so that a new one has its size at once."""
        await asyncio.gather(*(store.reread(subjects) for store in self.stores))
        for definition in self.datasets.all():
            claim = definition.value and definition.value.claim
            if claim and self.datasets.subject(definition.name) in subjects:
                await self.claims.refresh(self.namespace, claim)
        if UAI_LOCK in subjects:  # A definition loses the default by a change to another.
            for store in self.stores:
                for each in store.all():
                    if store.kind.claims_default(each.manifest):
                        await store.reread([store.subject(each.name)])
        for kind, _, name in (subject.partition("/") for subject in subjects):
            if kind == SECRETS.kind:
                await self.secrets.refresh(self.namespace, name)
