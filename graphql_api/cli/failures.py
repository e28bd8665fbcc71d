"""How a command ends on an error that the user can act on."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import TextIO

import typer

from graphql_api.base.errors import MoorageError
from graphql_api.cli import text


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except MoorageError as error:
        typer.echo(f"Error: {text.lines(str(error))}", err=True)
        raise typer.Exit(1) from error


@contextlib.contextmanager
def one_line_errors(command_path: str) -> Iterator[None]:
    """Around every command. Commands whose errors quote a log use `plain_errors` inside it."""
    try:
        yield
    except MoorageError as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        if context and error.message == context.get_help():
            raise  # This is how Typer answers a group that is given no command.
        path = context.command_path if context else command_path
        _fail(f"{error.format_message().rstrip('.')}. See `{path} --help`.", error.exit_code)
    except BrokenPipeError:
        _discard(sys.stdout, sys.stderr)
        raise typer.Exit(128 + signal.SIGPIPE) from None
    except OSError as error:
        _discard(sys.stdout)
        _fail(str(error), 1)


def _discard(*streams: TextIO) -> None:
    """What is still buffered would fail again when Python exits."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str, code: int) -> None:
    typer.echo(f"Error: {text.one_line(message)}", err=True)
    raise typer.Exit(code)
