"""The `moorage` command. Each command imports what it needs itself, so that --help is quick."""

import typer

from graphql_api.cli.broker import broker
from graphql_api.cli.dev import dev
from graphql_api.cli.doctor import doctor
from graphql_api.cli.migrate import migrate
from graphql_api.cli.release import release
from graphql_api.cli.serve import fetch_playground, schema, serve
from graphql_api.cli.setup import setup


def main() -> None:
    app = typer.Typer(
        help="One GraphQL API for running a shared GPU Kubernetes cluster.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for command in (dev, setup, migrate, serve, broker, doctor, release, fetch_playground, schema):
        app.command()(command)
    app(prog_name="moorage")
