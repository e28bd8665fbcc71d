"""Which namespace a group's work runs in."""

from dataclasses import dataclass

from graphql_api.backends.resources import NAMESPACES
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL
from graphql_api.identity.model import Group


@dataclass(frozen=True)
class Namespaces:
    catalog: str
    own: str

    def of(self, group: Group) -> str:
        return group.namespace or self.catalog

    def may_be_guarded(self, name: str) -> bool:
        """Whether others' work there is held and queued, if the quota tree lists it."""
        return not (name in (self.catalog, self.own) or name.startswith("kube-"))

    def check(self, field: str, name: str) -> str:
        DNS_LABEL.check(field, name)
        is_only_moorages = name == self.own and name != self.catalog
        if name.startswith("kube-") or is_only_moorages:
            raise BadInput(field, f'"{name}" is reserved for the system; choose another namespace')
        return name


def namespace_manifest(name: str) -> Document:
    return {**NAMESPACES.header, "metadata": {"name": name}}
