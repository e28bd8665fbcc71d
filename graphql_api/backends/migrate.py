"""Bring the database to the newest schema."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from graphql_api.backends.sql import Database
from graphql_api.base.errors import BadInput

_ADVISORY_LOCK = 0x6D6F6F72  # Any number that all replicas share.


def alembic_config(connection: sa.Connection) -> Config:
    package = Path(__file__).parents[1]
    # A wheel has the migrations inside the package, and a checkout beside it.
    inside, beside = package / "migrations", package.parent / "migrations"
    config = Config(attributes={"connection": connection})
    location = inside if inside.is_dir() else beside
    config.set_main_option("script_location", str(location).replace("%", "%%"))
    return config


async def migrate(database: Database) -> None:
    """Safe when several replicas start at once: they take turns."""
    async with database.transaction() as connection:
        if not database.is_sqlite:
            await connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        await connection.run_sync(_upgrade)


def _upgrade(connection: sa.Connection) -> None:
    config = alembic_config(connection)
    known = {each.revision for each in ScriptDirectory.from_config(config).walk_revisions()}
    found = MigrationContext.configure(connection).get_current_revision()
    if found and found not in known:
        raise BadInput(
            "MOORAGE_DATABASE_URL",
            f"a newer Moorage has migrated the database, to {found}; run that, or restore a backup",
        )
    command.upgrade(config, "head")


async def is_current(database: Database) -> bool:
    def compare(connection: sa.Connection) -> bool:
        newest = ScriptDirectory.from_config(alembic_config(connection)).get_current_head()
        return MigrationContext.configure(connection).get_current_revision() == newest

    async with database.transaction() as connection:
        return await connection.run_sync(compare)
