"""`moorage broker`."""

import os
from typing import Annotated

import typer

from graphql_api.cli.failures import plain_errors


def broker(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="MOORAGE_BROKER_PORT, or 30123")
    ] = None,
) -> None:
    """Relay SSH logins to users' UAIs, with the settings in the MOORAGE_BROKER_* variables."""
    import uvloop

    from graphql_api.app.broker_settings import BrokerSettings
    from graphql_api.app.logs import configure_logging
    from graphql_api.broker.run import run_broker

    # asyncssh insists on a local user name, and a pod's uid may have none.
    os.environ.setdefault("LOGNAME", "moorage")
    with plain_errors():
        settings = BrokerSettings.from_environment()
        configure_logging(settings)
        chosen = {"broker_port": port or settings.broker_port}
        uvloop.run(run_broker(settings.model_copy(update=chosen)))
