"""`moorage serve`, and the commands that prepare for it."""

from typing import Annotated

import typer

from graphql_api.cli.failures import plain_errors


def serve(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="MOORAGE_PORT, or 8080")
    ] = None,
) -> None:
    """Serve the API, with the settings in the MOORAGE_* variables."""
    import uvloop

    from graphql_api.api import server
    from graphql_api.app.logs import configure_logging
    from graphql_api.app.settings import Settings

    with plain_errors():
        settings = Settings.from_environment()
        configure_logging(settings)
        uvloop.run(server.serve(settings.model_copy(update={"port": port or settings.port})))


def fetch_playground() -> None:
    """Download the playground's files, so that the server can offer it offline."""
    from graphql_api.api.pages.assets import ensure_assets

    with plain_errors():
        ensure_assets()


def schema() -> None:
    """Print the GraphQL schema."""
    from graphql_api.api.schema import build_schema

    typer.echo(build_schema().as_str())
