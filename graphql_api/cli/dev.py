"""`moorage dev`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from graphql_api.cli.failures import plain_errors


class Database(StrEnum):
    SQLITE = "sqlite"
    POSTGRES = "postgres"


def dev(
    state: Annotated[
        Path, typer.Option(metavar="DIR", help="Where data, logs and the env file are kept.")
    ] = Path(".moorage"),
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="The API's port.", show_default="8080, or a free one"),
    ] = None,
    empty: Annotated[bool, typer.Option("--empty", help="Load no demonstration.")] = False,
    database: Annotated[Database, typer.Option(help="Moorage's database.")] = Database.SQLITE,
    no_serve: Annotated[
        bool, typer.Option("--no-serve", help="Leave it to you to run `moorage serve`.")
    ] = False,
    ssh: Annotated[
        bool, typer.Option("--ssh", help="Run a broker, and logins as shells on this machine.")
    ] = False,
) -> None:
    """Run Moorage on a local cluster.

    Kubernetes and Keycloak are real, and the nodes are simulated.
    """
    import asyncio

    from graphql_api.api.pages.assets import ensure_assets
    from graphql_api.devstack.session import DevOptions, run_until_signalled

    options = DevOptions(state, port, database.value, empty=empty, serve=not no_serve, ssh=ssh)
    with plain_errors():
        ensure_assets()
        asyncio.run(run_until_signalled(options))
