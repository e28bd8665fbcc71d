"""The sync sets against the record of who saved them."""

from collections.abc import AsyncIterator

from graphql_api.app.management import Management
from graphql_api.doctor.finding import Finding


async def sync_sets(site: Management) -> AsyncIterator[Finding]:
    entries = await site.sync_sets.all()
    for entry in entries:
        if entry.value and (problem := site.sync_sets.hindrance(entry)):
            yield Finding(
                f'The sync set "{entry.name}" does not run. {problem}',
                "Have its group mend that, or delete it with deleteSyncSet.",
            )
    recorded = await site.sync_sets.vouchers.all()
    for name in sorted(recorded.keys() - {entry.name for entry in entries}):
        yield Finding(
            f'The database has the sync set "{name}", which the cluster lacks.',
            "Restore the object, or remove its generations and ponds with deleteSyncSet.",
        )
