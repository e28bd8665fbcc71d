"""What `moorage run` does, once its options are read. Each way ends in an exit code."""

import asyncio
import contextlib
import shlex
from collections.abc import Iterator
from functools import partial

from graphql_api.base.documents import Document
from graphql_api.base.errors import MoorageError
from graphql_api.base.names import new_id
from graphql_api.base.quantities import format_number
from graphql_api.cli import output
from graphql_api.cli.narration import Narrator, decision_lines
from graphql_api.client.api import is_passing
from graphql_api.client.choices import OFFERS, Choice, choose
from graphql_api.client.following import follow
from graphql_api.client.patience import despite_outages
from graphql_api.client.session import Session
from graphql_api.client.workloads import DECISION, WORKLOAD

_PREVIEW = f"query($data: LaunchInput!) {{ previewLaunch(data: $data) {DECISION} }}"
_LAUNCH = f"mutation($data: LaunchInput!) {{ launch(data: $data) {WORKLOAD} }}"
_LAUNCH_SECONDS = 120
# By field: what people call it, and its option.
_WORDS = {
    "group": ("group", "-g"),
    "instanceType": ("instance type", "-t"),
    "image": ("image", "-i"),
}


async def preview(api: Session, job: Document, *, as_json: bool) -> int:
    job = await _completed(api, job)
    decision = await api.field(_PREVIEW, data=job)
    output.say(f"This is a dry run {_where(job)}. Nothing is launched.")
    if as_json:
        output.show_json(decision)
    else:
        for line in decision_lines(decision):
            output.show(line)
    return int(decision["verdict"] == "REFUSE")


async def launch(api: Session, job: Document, *, detach: bool, as_json: bool) -> int:
    narrator = Narrator(log_to_stderr=as_json)
    with _if_cut_short(narrator, "Nothing was launched."):
        job = await _completed(api, job)
    workload = await _launch_once(api, job, narrator)
    name = workload["id"]
    going_on = (
        f"{name} goes on.",
        f"  Follow it:  moorage logs -f {name}",
        f"  Cancel it:  moorage cancel {name}",
    )
    with _if_cut_short(narrator, *going_on):
        narrator.say(f"Launched {name} {_where(job)}.")
        output.warn(workload["warnings"])
        narrator.on_change(workload)
        if not detach:
            try:
                workload = await follow(api, name, narrator)
            except MoorageError as error:
                raise MoorageError(f"Cannot follow {name}, which may go on: {error}") from error
    if as_json:
        output.show_json(workload)
    elif detach:
        output.show(name)
    return 0 if detach else exit_code(workload)


def exit_code(workload: Document) -> int:
    """Work can fail with no code of its own, or with one that a shell would read as 0."""
    if workload["phase"] == "SUCCEEDED":
        return 0
    return int((workload["exitCode"] or 0) % 256 or 1)


async def _launch_once(api: Session, job: Document, narrator: Narrator) -> Document:
    key = new_id(20) if job["idempotencyKey"] is None else job["idempotencyKey"]
    doubt = (
        "The job may have been launched. "
        f"Repeat the command with --idempotency-key {shlex.quote(key)} to get it exactly once."
    )
    request = partial(api.field, _LAUNCH, data=job | {"idempotencyKey": key})
    try:
        with _if_cut_short(narrator, doubt):
            return dict(await despite_outages(request, narrator.on_outage, _LAUNCH_SECONDS))
    except MoorageError as error:
        if is_passing(error):
            raise MoorageError(f"{error} {doubt}") from error
        raise


@contextlib.contextmanager
def _if_cut_short(narrator: Narrator, consequence: str, *advice: str) -> Iterator[None]:
    """Says what Ctrl-C, or a reader that has left, did to the job."""
    try:
        yield
    except (asyncio.CancelledError, BrokenPipeError) as error:
        is_interrupt = isinstance(error, asyncio.CancelledError)
        if is_interrupt:
            narrator.on_interrupt()
        narrator.say(f"{'Interrupted' if is_interrupt else 'The output was closed'}. {consequence}")
        for line in advice:
            narrator.say(line)
        raise


async def _completed(api: Session, job: Document) -> Document:
    """It always asks, so that a server that is not there is reported before anything is sent."""
    groups = (await api.field(OFFERS))["effectiveGroups"]
    settled, choices = choose(groups, job, api.defaults)
    for choice in choices:
        title = _WORDS[choice.field][0].upper()
        rows = [(each["name"], _description(each)) for each in choice.options]
        output.show_table((title, "ABOUT"), rows, elastic=["ABOUT"], err=True)
        output.write("\n", err=True)
    if choices:
        raise MoorageError(_request_for(choices))
    return job | settled


def _request_for(choices: list[Choice]) -> str:
    if (first := choices[0]).wrong:
        noun, option = _WORDS[first.field]
        return f'The {noun} "{first.wrong}" is not on offer. Choose one of these with {option}.'
    nouns = " and ".join(f"the {_WORDS[each.field][0]}" for each in choices)
    example = " ".join(
        f"{_WORDS[each.field][1]} {shlex.quote(each.options[0]['name'])}" for each in choices
    )
    return f"Choose {nouns}, such as: {example}"


def _description(option: Document) -> str:
    sizes = {"cpuLimit": "CPU", "memoryLimit": "GiB", "gpuLimit": "GPU"}
    parts = [f"{format_number(option[key])} {sizes[key]}" for key in sizes if option.get(key)]
    title = option["problem"] or option["displayName"]
    return "; ".join(filter(None, [title != option["name"] and title, ", ".join(parts)]))


def _where(job: Document) -> str:
    return f"in {job['group']}, on {job['instanceType']}, with {job['image']}"
