"""`moorage usage`."""

import csv
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.cli import completion, output, text
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson
from graphql_api.cli.times import parse_moment

if TYPE_CHECKING:
    from graphql_api.client.session import Session

# By what --by calls each: its field in the answer.
_DIMENSIONS = {"group": "group", "user": "user", "queue": "queue", "gpu-model": "gpuModel"}
_HOURS = {"gpuHours": "GPU HOURS", "cpuHours": "CPU HOURS", "memoryGibHours": "GiB HOURS"}
_USAGE = """query($since: DateTime, $until: DateTime, $by: [UsageDimension!],
    $where: UsageWhereInput) {
  usage(since: $since, until: $until, groupBy: $by, where: $where) { %s } }"""


@online
async def usage(
    api: "Session",
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Such as 2030-01, 2030-01-31 (in UTC), or 7d for ago."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Up to then. A date means its start.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Any of group (the default), user, queue, gpu-model."),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            "--group", "-g", metavar="NAME", autocompletion=completion.groups, help="One group's."
        ),
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="One user's.")] = None,
    queue: Annotated[str | None, typer.Option(metavar="ID", help="One leaf's.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for spreadsheets.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add up the GPU, CPU and memory hours that were reserved."""
    if as_csv and as_json:
        raise typer.BadParameter("give --csv or --json, not both")
    dimensions = [*dict.fromkeys(map(str.strip, ",".join(by or ["group"]).lower().split(",")))]
    if not set(dimensions) <= set(_DIMENSIONS):
        raise BadInput("--by", f"takes {', '.join(_DIMENSIONS)}, with commas between them")
    names = [_DIMENSIONS[each] for each in dimensions]
    now = utc_now()
    totals = await api.field(
        _USAGE % " ".join([*names, *_HOURS]),
        since=since and parse_moment("--since", since, now).isoformat(),
        until=until and parse_moment("--until", until, now).isoformat(),
        by=[each.upper().replace("-", "_") for each in dimensions],
        where={"group": group, "user": user, "queue": queue},
    )
    if as_json:
        output.show_json(totals)
    elif as_csv:
        output.write(csv_of(totals, names))
    elif totals:
        _show(totals, names, [each.upper().replace("-", " ") for each in dimensions])
    else:
        output.say("No usage that you can see matches those times and names.")


def csv_of(totals: Sequence[Document], names: Sequence[str]) -> str:
    writer = csv.writer(content := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*names, *_HOURS])
    for total in totals:
        hours = (round(total[field], 4) for field in _HOURS)
        writer.writerow([*(text.csv_cell(total[name]) for name in names), *hours])
    return content.getvalue()


def _show(totals: Sequence[Document], names: Sequence[str], titles: Sequence[str]) -> None:
    rows: list[output.Row] = [
        [*(total[name] or "-" for name in names), *(f"{total[field]:,.2f}" for field in _HOURS)]
        for total in sorted(totals, key=lambda total: [-total[field] for field in _HOURS])
    ]
    if len(totals) > 1:
        sums = (f"{sum(total[field] for total in totals):,.2f}" for field in _HOURS)
        cells = ["Total", *[""] * (len(names) - 1), *sums]
        rows.append([output.Styled(cell, "bold") for cell in cells])
    output.show_table([*titles, *_HOURS.values()], rows, numbers=_HOURS.values(), elastic=titles)
