"""Puts together what gives stages their data."""

from dataclasses import replace

from graphql_api.app.launching import Launching
from graphql_api.app.management import Management
from graphql_api.app.settings import Settings
from graphql_api.pipelines.pond_volumes import PondVolumes
from graphql_api.pipelines.ponds import Ponds


def ponds_of(settings: Settings, management: Management, launching: Launching) -> Ponds:
    kube, catalog = management.stores.kube, management.catalog
    volumes = PondVolumes(
        kube=kube,
        inventory=management.inventory,
        board=launching.board,
        storage=replace(catalog.storage, storage_class=settings.pond_storage_class),
        most_gib=settings.max_pond_gib_per_group,
    )
    return Ponds(kube=kube, catalog=catalog, namespaces=management.namespaces, volumes=volumes)
