"""What the API is given to work with."""

from dataclasses import dataclass

from graphql_api.app.health import Health
from graphql_api.catalog.catalog import Catalog
from graphql_api.changes.catch_up import CatchUp
from graphql_api.definitions.apply import Applier
from graphql_api.definitions.editor import Editor
from graphql_api.identity.api_tokens import ApiTokens
from graphql_api.identity.authentication import Authentication
from graphql_api.identity.directory import Directory
from graphql_api.identity.groups import Groups
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.users import Users
from graphql_api.pods.jobs import JobResolver
from graphql_api.quota.trees import Trees
from graphql_api.workloads.overview import Overview
from graphql_api.workloads.service import Workloads


@dataclass(frozen=True, kw_only=True)
class Services:
    catch_up: CatchUp
    authentication: Authentication
    directory: Directory
    users: Users
    groups: Groups
    api_tokens: ApiTokens
    namespaces: Namespaces
    catalog: Catalog
    editor: Editor
    applier: Applier
    trees: Trees
    jobs: JobResolver
    workloads: Workloads
    overview: Overview
    health: Health
