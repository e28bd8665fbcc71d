"""Every package's tables, for the migrations to be compared with."""

from graphql_api.backends import coordination
from graphql_api.changes import journal, spans
from graphql_api.identity import api_tokens
from graphql_api.identity.ssh import tables as ssh_tables
from graphql_api.pipelines import generation_tables, vouchers
from graphql_api.quota import last_good
from graphql_api.workloads import tables

ALL_METADATA = [
    coordination.metadata,
    journal.metadata,
    spans.metadata,
    api_tokens.metadata,
    ssh_tables.metadata,
    last_good.metadata,
    vouchers.metadata,
    generation_tables.metadata,
    tables.metadata,
]
