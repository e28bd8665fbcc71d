"""`moorage apply` and `moorage export`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.cli import output
from graphql_api.cli.files import read_text, title_of
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson, Styled

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_APPLY = """mutation($text: String!, $dryRun: Boolean!) {
  apply(text: $text, dryRun: $dryRun) { objects { kind name outcome } warnings } }"""
_LEFT_OUT = re.compile(r"^# (Left out of .*)", re.MULTILINE)


def apply(
    files: Annotated[
        list[Path],
        typer.Option(
            "--file", "-f", metavar="FILE", help="YAML or JSON; - is standard input. Repeatable."
        ),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Create or update what a file describes.

    Nothing of a file is written unless all of it is valid. Several files are applied in turn.
    """
    _apply(
        {path: read_text(path) for path in dict.fromkeys(files)}, dry_run=dry_run, as_json=as_json
    )


@online
async def _apply(api: "Session", texts: dict[Path, str], *, dry_run: bool, as_json: bool) -> None:
    from graphql_api.client.api import ApiError

    api.allow_bulk_work()
    done: Document = {"objects": [], "warnings": []}
    try:
        for path, text in texts.items():
            try:
                result = await api.field(_APPLY, text=text, dryRun=dry_run)
            except ApiError as error:
                if error.code in ("UNAUTHENTICATED", "FORBIDDEN"):
                    raise
                raise BadInput(title_of(path), str(error).removeprefix("text: ")) from error
            done = {key: done[key] + result[key] for key in done}
    finally:
        if done["objects"]:
            _report(done, dry_run=dry_run, as_json=as_json)


def _report(done: Document, *, dry_run: bool, as_json: bool) -> None:
    if as_json:
        output.show_json(done)
    else:
        rows = [(each["kind"], each["name"], _outcome(each)) for each in done["objects"]]
        output.show_table(("KIND", "NAME", "OUTCOME"), rows, elastic=["NAME"])
    output.warn(done["warnings"])
    if dry_run:
        output.say("This was a dry run. Nothing was changed.")


def _outcome(applied: Document) -> Styled:
    outcome = applied["outcome"].lower()
    return Styled(outcome, "dim" if outcome == "unchanged" else "green")


@online
async def export(api: "Session", as_json: AsJson = False) -> None:
    """Print the site as YAML that `apply` restores."""
    api.allow_bulk_work()
    exported = await api.field("{ export }")
    if not as_json:
        return output.show_verbatim(exported)
    import yaml

    output.show_json([*filter(None, yaml.safe_load_all(exported))])
    # JSON has no comments.
    return output.warn(_LEFT_OUT.findall(exported))
