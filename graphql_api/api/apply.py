"""Applying and exporting manifests."""

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.manifests.target import Outcome

strawberry.enum(Outcome, name="ApplyOutcome", description="What became of an object.")


@strawberry.type(description="One object of an applied text.")
class Applied:
    kind: str = about("Its kind, such as InstanceType.")
    name: str = about("Its name.")
    outcome: Outcome = about("What became of it, or would in a dry run.")


@strawberry.type(description="What `apply` did.")
class ApplyResult:
    objects: list[Applied] = about("In the order of the text.")
    warnings: list[str] = about("What was accepted, but deserves a look.")


@strawberry.type
class Query:
    @root(Access.ADMIN_READ)
    async def export(self, info: Info) -> str:
        """The namespaces, quota tree, definitions, users, groups with members and grants, and
        sync sets, as YAML that `apply` restores. Secrets are left out.
        """
        return await info.context.services.manifests.exporter.export()


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def apply(self, info: Info, text: str, dry_run: bool = False) -> ApplyResult:
        """Creates or updates what a YAML or JSON text describes: Moorage's custom resources,
        Namespaces, Users, Groups, and Cray's list of UAI classes. Nothing is written unless all of
        it is valid.
        """
        applier = info.context.services.manifests.applier
        result = await applier.apply(info.context.caller, text, dry_run=dry_run)
        objects = [Applied(kind=o.kind, name=o.name, outcome=o.outcome) for o in result.objects]
        return ApplyResult(objects=objects, warnings=result.warnings)
