"""`moorage ps`, `why`, `logs` and `cancel`."""

from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput, MoorageError, Unavailable
from graphql_api.base.log_limits import LONGEST_TAIL
from graphql_api.base.names import shortened
from graphql_api.cli import completion, output
from graphql_api.cli.narration import Narrator, state_lines
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson, Row, Styled
from graphql_api.cli.times import age

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_Which = Annotated[
    str | None,
    typer.Argument(
        metavar="ID", autocompletion=completion.workloads, help="The default is your latest."
    ),
]
_Group = Annotated[
    str | None,
    typer.Option(
        "--group", "-g", metavar="NAME", autocompletion=completion.groups, help="Only this group's."
    ),
]
_Label = Annotated[
    str | None, typer.Option("--label", "-l", metavar="TEXT", help="Only those with this label.")
]
_COLOURS = {"QUEUED": "yellow", "RUNNING": "green", "FAILED": "red", "CANCELLED": "dim"}
_LONGEST_NAME = 200


@online
async def ps(
    api: "Session",
    everything: Annotated[bool, typer.Option("--all", "-a", help="Also finished ones.")] = False,
    mine: Annotated[bool, typer.Option("--mine", "-m", help="Only your own.")] = False,
    group: _Group = None,
    label: _Label = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", min=1, help="At most.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List the work of your groups, newest first."""
    from graphql_api.client.workloads import UNFINISHED, list_workloads

    where = {"mine": mine, "group": group, "label": label}
    found = await list_workloads(
        api, limit + 1, **where, phase_in=None if everything else UNFINISHED
    )
    if as_json:
        output.show_json(found[:limit])
    elif found:
        titles = ("ID", "STATE", "USER", "GROUP", "TYPE", "AGE", "NAME")
        elastic = ("USER", "GROUP", "TYPE", "NAME")
        output.show_table(titles, [*map(_row, found[:limit])], numbers=["AGE"], elastic=elastic)
    else:
        whose = f' of a group "{group}"' if group else ""
        marked = f' with the label "{label}"' if label else ""
        output.say(f"You can see no {'' if everything else 'unfinished '}work{whose}{marked}.")
    if len(found) > limit:
        output.say(f"These are the newest {limit}. Raise --limit for more.")


def _row(workload: Document) -> Row:
    state = phase = workload["phase"]
    if phase == "QUEUED" and (position := dig(workload, "decision", "position")):
        state += f" #{position}"
    elif phase == "FAILED" and workload["exitCode"]:
        state += f" ({workload['exitCode']})"
    return (
        workload["id"],
        Styled(state, _COLOURS.get(phase, "")),
        dig(workload, "owner", "username") or "-",
        dig(workload, "group", "name") or "-",
        workload["instanceType"] or "-",
        age(workload["createdAt"]),
        shortened(workload["displayName"] or workload["command"] or "", _LONGEST_NAME),
    )


@online
async def why(api: "Session", workload_id: _Which = None, as_json: AsJson = False) -> None:
    """Say why a workload waits, or how it ended."""
    workload = await _named(api, workload_id)
    if as_json:
        return output.show_json(workload)
    for line in state_lines(workload):
        output.show(line)
    return output.warn(workload["warnings"])


@online
async def logs(
    api: "Session",
    workload_id: _Which = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until it ends, and exit with its code.")
    ] = False,
    tail: Annotated[
        int | None,
        typer.Option(
            "--tail", "-n", metavar="N", min=0, max=LONGEST_TAIL, help="The last lines only."
        ),
    ] = None,
    replica: Annotated[int, typer.Option(metavar="N", min=0, help="Which pod, from 0.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Print a workload's log."""
    from graphql_api.cli.launching import exit_code
    from graphql_api.client import following
    from graphql_api.client.log_reader import may_be_cut, read_log

    workload = await _named(api, workload_id)
    pods = [pod["name"] for pod in workload["pods"]]
    if replica >= len(pods) and (pods or (replica and not follow)):
        raise BadInput("--replica", f"counts from 0, and {workload['id']} has {len(pods)} pods")
    narrator = Narrator(log_to_stderr=as_json)
    if follow:
        ended = await following.follow(api, workload["id"], narrator, replica=replica, tail=tail)
        if as_json:
            output.show_json(ended)
        raise typer.Exit(exit_code(ended))
    log = await read_log(api, workload["id"], pods[replica] if pods else None, tail)
    if log is None and workload["phase"] == "RUNNING":
        raise Unavailable("The log", "it cannot be read from Kubernetes now")
    if as_json:
        output.show_json(workload | {"logs": log or ""})
    elif log:
        narrator.on_log(log)
        narrator.end_log()
        if tail is None and may_be_cut(log):
            output.say("Earlier lines may be missing: only the end of a long log can be read.")
    elif tail != 0:
        output.say(f"There is no log. {state_lines(workload)[0]}")


@online
async def cancel(
    api: "Session",
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", autocompletion=completion.workloads)
    ] = None,
    mine: Annotated[bool, typer.Option("--mine", "-m", help="All of your own.")] = False,
    label: Annotated[
        str | None,
        typer.Option("--label", "-l", metavar="TEXT", help="All of your own with this label."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Cancel workloads."""
    from graphql_api.client.api import ApiError

    if label == "":  # As an unset variable gives. With --mine, it would select everything.
        raise BadInput("--label", "is empty")
    if bool(ids) == bool(mine or label):
        raise typer.BadParameter("name workloads by id, or else with --mine or --label")
    cancelled, refusals = [], []
    if not ids:
        query = "mutation($w: WorkloadWhereInput!) { cancelWorkloads(where: $w) { id phase } }"
        cancelled = await api.field(query, w={"mine": True, "label": label})
    for each in dict.fromkeys(ids or ()):
        try:
            query = "mutation($id: ID!) { cancelWorkload(id: $id) { id phase } }"
            cancelled.append(await api.field(query, id=each))
        except ApiError as error:
            refusals.append(f"{each}: {'not found' if error.code == 'NOT_FOUND' else error}")
    if as_json:
        output.show_json(cancelled)
    else:
        outcomes = {"STOPPING": "is stopping", "CANCELLED": "is cancelled"}
        for each in cancelled:
            output.show(f"{each['id']} {outcomes.get(each['phase'], 'had already ended')}.")
    if refusals:
        raise MoorageError("; ".join(refusals))
    if not cancelled:
        output.say("Nothing of yours matches.")


async def _named(api: "Session", workload_id: str | None) -> Document:
    from graphql_api.client.workloads import list_workloads, read_workload

    if workload_id is None:
        if not (latest := await list_workloads(api, 1, mine=True)):
            raise MoorageError("You have launched nothing yet. Name a workload, or `moorage run`.")
        workload_id = latest[0]["id"]
        output.say(f"Your latest is {workload_id}.")
    return await read_workload(api, workload_id)
