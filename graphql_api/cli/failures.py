"""How a command ends on an error that the user can act on."""

import contextlib
from collections.abc import Iterator

import typer

from graphql_api.base.errors import MoorageError


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except MoorageError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
