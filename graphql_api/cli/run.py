"""`moorage run`."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.cli import completion
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson
from graphql_api.cli.times import parse_duration

if TYPE_CHECKING:
    from graphql_api.client.session import Session


@online
async def run(
    api: "Session",
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="COMMAND",
            help="A program and its arguments, or one quoted script for /bin/sh. "
            "The default is the image's command.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            "--group",
            "-g",
            metavar="NAME",
            envvar="MOORAGE_GROUP",
            autocompletion=completion.groups,
            help="The group that pays.",
        ),
    ] = None,
    instance_type: Annotated[
        str | None,
        typer.Option(
            "--type",
            "-t",
            metavar="NAME",
            envvar="MOORAGE_INSTANCE_TYPE",
            autocompletion=completion.instance_types,
            help="The instance type.",
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(
            "--image",
            "-i",
            metavar="NAME[:TAG]",
            envvar="MOORAGE_IMAGE",
            autocompletion=completion.images,
            help="The image.",
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="A name for people.")] = None,
    env: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="NAME=VALUE", help="A variable. Repeatable."),
    ] = None,
    secret_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SECRET/KEY", help="One from a group's secret. Repeatable."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option("--label", "-l", metavar="TEXT", help="To find it by. Repeatable."),
    ] = None,
    gpu_class: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An acceptable class, best first. Repeatable."),
    ] = None,
    replicas: Annotated[int, typer.Option(metavar="N", help="Pods that start together.")] = 1,
    priority: Annotated[int, typer.Option(metavar="N", help="Higher goes first.")] = 0,
    deadline: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long it may run, such as 2h.")
    ] = None,
    guaranteed: Annotated[
        bool, typer.Option("--guaranteed", help="Never borrow quota, and so never give way.")
    ] = False,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="The same key gives the same job again.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Print its id, and do not follow it.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen.")] = False,
    as_json: AsJson = False,
) -> None:
    """Launch a job, follow its log, and exit with its code.

    The group, instance type and image can be left out where only one makes sense.
    Ctrl-C stops following, and leaves the job as it is.
    """
    from graphql_api.cli import launching

    image_name, _, tag = (image or "").replace("@", ":", 1).partition(":")
    job: Document = {
        "group": group,
        "instanceType": instance_type,
        "image": image_name,
        "imageTag": tag or None,
        "displayName": name,
        "command": script_of(command or ()),
        "env": [*map(_variable, env or ())],
        "secretEnv": [*map(_secret_variable, secret_env or ())],
        "labels": label,
        "gpuClasses": gpu_class,
        "replicas": replicas,
        "priority": priority,
        "preemptible": not guaranteed,
        "idempotencyKey": idempotency_key,
    }
    if deadline is not None:
        job["activeDeadlineSeconds"] = int(parse_duration("--deadline", deadline).total_seconds())
    if dry_run:
        raise typer.Exit(await launching.preview(api, job, as_json=as_json))
    raise typer.Exit(await launching.launch(api, job, detach=detach, as_json=as_json))


def script_of(words: Sequence[str]) -> str | None:
    """One word is a script. Several reach the program exactly as they reached this one."""
    if words and not words[0].strip():
        raise BadInput("The command", "is empty; leave it out to run the image's own")
    return (words[0] if len(words) == 1 else shlex.join(words)) or None


def _variable(text: str) -> Document:
    name, equals, value = text.partition("=")
    if not equals:
        raise BadInput("--env", f'"{text}" has no value; write NAME=VALUE')
    return {"name": name, "value": value}


def _secret_variable(text: str) -> Document:
    name, _, source = text.partition("=")
    secret, _, key = source.partition("/")
    if not (secret and key):
        raise BadInput("--secret-env", "must be written NAME=SECRET/KEY")
    return {"name": name, "secret": secret, "key": key}
