"""What the API is given to work with."""

from dataclasses import dataclass

from graphql_api.app.health import Health
from graphql_api.app.manifests import Manifests
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.secret_editor import SecretEditor
from graphql_api.catalog.uai_relations import UaiRelations
from graphql_api.catalog.volumes import GroupBelongings
from graphql_api.changes.audit import AuditLog
from graphql_api.changes.catch_up import CatchUp
from graphql_api.definitions.editor import Editor
from graphql_api.devices.inventory import Inventory
from graphql_api.identity.api_tokens import ApiTokens
from graphql_api.identity.authentication import Authentication
from graphql_api.identity.bots import Bots
from graphql_api.identity.directory import Directory
from graphql_api.identity.groups import Groups
from graphql_api.identity.mail import Mail
from graphql_api.identity.offline_tokens import OfflineTokens
from graphql_api.identity.ssh.user_keys import SshKeys
from graphql_api.identity.system import System
from graphql_api.identity.users import Users
from graphql_api.pipelines.editor import SyncSetEditor
from graphql_api.pipelines.generations import Generations
from graphql_api.pipelines.ponds import Ponds
from graphql_api.pipelines.recurring_jobs import RecurringJobs
from graphql_api.pipelines.sync_sets import SyncSets
from graphql_api.pods.launcher import Launcher
from graphql_api.pods.log_streams import LogStreams
from graphql_api.pods.notebooks import Notebooks
from graphql_api.quota.editor import TreeEditor
from graphql_api.quota.trees import Trees
from graphql_api.uai.brokerage import Brokerage
from graphql_api.uai.service import Uais
from graphql_api.workloads.admission import Admission
from graphql_api.workloads.mounts import Mounts
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.overview import Overview
from graphql_api.workloads.service import Workloads
from graphql_api.workloads.updates import Updates
from graphql_api.workloads.usage import Usage


@dataclass(frozen=True, kw_only=True)
class Services:
    catch_up: CatchUp
    authentication: Authentication
    directory: Directory
    users: Users
    groups: Groups
    belongings: GroupBelongings
    bots: Bots
    mail: Mail
    system: System
    api_tokens: ApiTokens
    offline_tokens: OfflineTokens
    ssh_keys: SshKeys
    audit: AuditLog
    catalog: Catalog
    editor: Editor
    uai_relations: UaiRelations
    secrets: SecretEditor
    manifests: Manifests
    trees: Trees
    tree_editor: TreeEditor
    outlook: Outlook
    inventory: Inventory
    launcher: Launcher
    notebooks: Notebooks
    workloads: Workloads
    sync_sets: SyncSets
    sync_set_editor: SyncSetEditor
    recurring_jobs: RecurringJobs
    ponds: Ponds
    generations: Generations
    uais: Uais
    brokerage: Brokerage
    mounts: Mounts
    logs: LogStreams
    overview: Overview
    admission: Admission
    updates: Updates
    usage: Usage
    health: Health
