"""`moorage release`."""

from pathlib import Path
from typing import Annotated

import typer

from graphql_api.cli.failures import plain_errors


def release(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(envvar="MOORAGE_KUBECONFIG", show_default="the pod's service account"),
    ] = None,
) -> None:
    """Turn the guard off, and start every job and pod that Moorage holds, whatever its quota."""
    import asyncio

    with plain_errors():
        asyncio.run(_release(kubeconfig))
    typer.echo("The guard is off, and Moorage holds nothing.")


async def _release(kubeconfig: Path | None) -> None:
    from contextlib import aclosing

    from graphql_api.backends.kube import Kube
    from graphql_api.foreign.release_all import release_all

    async with aclosing(await Kube.connect(kubeconfig, timeout=30)) as kube:
        async for step in release_all(kube):
            typer.echo(step)
