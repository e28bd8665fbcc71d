"""`moorage doctor`."""

from typing import Annotated

import typer

from graphql_api.cli.failures import plain_errors


def doctor(
    repair: Annotated[
        bool, typer.Option("--repair", help="Also mend what can be mended without deleting.")
    ] = False,
    restored: Annotated[
        bool,
        typer.Option(
            "--restored",
            help="For a database from a backup, before the server starts: as --repair, and also "
            "close the changes that the backup caught half-way.",
        ),
    ] = False,
) -> None:
    """Compare Kubernetes, Keycloak and the database, with the settings of `moorage serve`."""
    import asyncio
    import logging

    logging.disable(logging.WARNING)  # What would be logged is printed as a finding.
    with plain_errors():
        remaining = asyncio.run(_report(repair=repair or restored, restored=restored))
    typer.echo(f"Findings left: {remaining}" if remaining else "All is well.")
    raise typer.Exit(1 if remaining else 0)


async def _report(*, repair: bool, restored: bool) -> int:
    from graphql_api.app.settings import Settings
    from graphql_api.doctor.examine import examine

    remaining = 0
    async for finding, is_repaired in examine(
        Settings.from_environment(), repair=repair, restored=restored
    ):
        offer = " (--repair does that)" if finding.repair else ""
        outcome = "Repaired." if is_repaired else f"To mend{offer}: {finding.fix}"
        typer.echo(f"{finding.problem}\n  {outcome}\n")
        remaining += not is_repaired
    return remaining
