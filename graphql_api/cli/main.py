"""The `moorage` command. Each command imports what it needs itself, so that --help is quick."""

import io
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from graphql_api.cli import ssh_keys, tokens
from graphql_api.cli.broker import broker
from graphql_api.cli.capacity import gpus, tree
from graphql_api.cli.dev import dev
from graphql_api.cli.doctor import doctor
from graphql_api.cli.failures import one_line_errors
from graphql_api.cli.login import login, logout, whoami
from graphql_api.cli.manifests import apply, export
from graphql_api.cli.migrate import migrate
from graphql_api.cli.release import release
from graphql_api.cli.run import run
from graphql_api.cli.serve import fetch_playground, schema, serve
from graphql_api.cli.setup import setup
from graphql_api.cli.usage import usage
from graphql_api.cli.workloads import cancel, logs, ps, why

_SECTIONS: dict[str, tuple[Callable[..., None] | typer.Typer, ...]] = {
    "Your work": (run, ps, why, logs, cancel),
    "The cluster": (tree, gpus, usage),
    "Your account": (login, logout, whoami, tokens.commands, ssh_keys.commands),
    "For administrators": (apply, export),
    "For operators": (setup, migrate, serve, broker, doctor, release, fetch_playground),
    "For trying and developing": (dev, schema),
}
_NAME_WIDTH = len("fetch-playground")


class _Commands(TyperGroup):
    """Help in sections, without the cost of importing Rich; and errors in one line."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, members in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([self._summary(_name_of(each)) for each in members])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with one_line_errors(ctx.command_path):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with one_line_errors(ctx.command_path):
            return super().invoke(ctx)

    def _summary(self, name: str) -> tuple[str, str]:
        return name.ljust(_NAME_WIDTH), self.commands[name].get_short_help_str(200)


def _name_of(command: Callable[..., None] | typer.Typer) -> str:
    if isinstance(command, typer.Typer):
        return str(command.info.name)
    return command.__name__.replace("_", "-")


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        help="Run work on a shared GPU Kubernetes cluster, and run the service behind it.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in (each for members in _SECTIONS.values() for each in members):
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            # What follows a job's program is the program's.
            app.command(context_settings={"allow_interspersed_args": command is not run})(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    build_app()(prog_name="moorage")
