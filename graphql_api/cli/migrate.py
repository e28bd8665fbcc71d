"""`moorage migrate`."""

import typer

from graphql_api.cli.failures import plain_errors


def migrate() -> None:
    """Bring the database to this version's schema, as `moorage serve` does when it starts."""
    import asyncio

    with plain_errors():
        asyncio.run(_migrate())
    typer.echo("The database is at this version's schema.")


async def _migrate() -> None:
    from graphql_api.app.settings import Settings
    from graphql_api.backends import migrate
    from graphql_api.backends.sql import Database

    database = Database(Settings.from_environment().database_url.get_secret_value())
    try:
        await migrate.migrate(database)
    finally:
        await database.close()
