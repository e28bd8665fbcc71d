"""Says how a workload is doing: once for `why`, and at each change while it is followed."""

import sys
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from graphql_api.base.clock import parse_time
from graphql_api.base.documents import Document, dig, merged
from graphql_api.base.errors import MoorageError
from graphql_api.cli import output
from graphql_api.cli.times import local_time

if TYPE_CHECKING:
    from asyncio import TimerHandle

_PLAIN_STYLE = "\x1b[0m"
_DRIFT = timedelta(minutes=15)
_SETTLING_SECONDS = 3


def decision_lines(decision: Document) -> list[str]:
    """Its summary has the first obstacle."""
    lines = [decision["summary"]]
    lines += (f"Also, {each['message']}." for each in decision["obstacles"][1:])
    if decision["position"]:
        lines.append(f"It is number {decision['position']} in its queue.")
    if decision["verdict"] == "WAIT" and decision["estimatedStart"]:
        start = local_time(decision["estimatedStart"])
        lines.append(f"If all work runs until its deadline, it starts at {start}.")
    return lines


def state_lines(workload: Document) -> list[str]:
    decision, code = workload["decision"], workload["exitCode"]
    cause = ": ".join(filter(None, (workload["reason"], workload["message"])))
    causes = [cause] if cause and cause not in ("Error", "Cancelled") else []
    match workload["phase"]:
        case "QUEUED":
            waits = decision and decision["verdict"] == "WAIT"
            return [*causes, *(decision_lines(decision) if waits else ["It is in the queue."])]
        case "STARTING":
            delays = (f"It has not started yet: {each}" for each in causes)
            return [decision["summary"] if decision else "It is starting.", *delays]
        case "RUNNING":
            nodes = sorted({pod["node"] for pod in workload["pods"] if pod["node"]})
            place = nodes[0] if len(nodes) == 1 else f"{len(nodes)} nodes"
            return [f"It is running on {place}." if nodes else "It is running.", *causes]
        case "STOPPING":
            return ["It is stopping.", *causes]
        case "SUCCEEDED":
            return ["It succeeded."]
        case "CANCELLED":
            return ["It was cancelled.", *causes]
    return [f"It failed with exit code {code}." if code else "It failed.", *causes]


class Narrator:
    """The log goes to standard output, unless that is kept for JSON."""

    def __init__(self, *, log_to_stderr: bool = False) -> None:
        self._log_to_stderr = log_to_stderr
        self._told: list[str] = []
        self._held_back: TimerHandle | None = None
        self._told_start: datetime | None = None
        self._is_cut_off = self._is_mid_line = self._is_styled = False

    def on_change(self, workload: Document) -> None:
        if self._is_cut_off:
            self._is_cut_off = False
            self.say("Moorage answers again.")
        lines = state_lines(self._steadied(workload))
        if lines == self._told:
            return
        if self._held_back:
            self._held_back.cancel()
        for line in (each for each in lines if each not in self._told):
            if workload["phase"] == "STARTING" and line != lines[0]:
                self._hold_back(line)
            else:
                self.say(line)
        self._told = lines

    def on_log(self, text: str) -> None:
        if text:
            output.show_verbatim(text, err=self._log_to_stderr)
            self._is_mid_line = not text.endswith("\n")
            self._is_styled |= "\x1b" in text

    def on_gap_in_log(self) -> None:
        self.say("Part of the log may be missing: it was gone before it could be read.")

    def on_outage(self, error: MoorageError) -> None:
        self._is_cut_off = True
        self.say(f"{str(error).removesuffix(' Try again shortly.')} Waiting for it.")

    def on_interrupt(self) -> None:
        self._is_mid_line &= not sys.stderr.isatty()
        output.end_interrupted_line()

    def end_log(self) -> None:
        """Where a person reads it, leave no colour switched on and no line unfinished."""
        is_terminal = (sys.stderr if self._log_to_stderr else sys.stdout).isatty()
        reset = _PLAIN_STYLE * (self._is_styled and is_terminal)
        line_end = "\n" * (self._is_mid_line and (is_terminal or self._log_to_stderr))
        self._is_mid_line = self._is_styled = False
        if reset or line_end:
            output.write(reset + line_end, err=self._log_to_stderr)

    def say(self, line: str) -> None:
        self.end_log()
        output.say(line)

    def _hold_back(self, line: str) -> None:
        """Every start passes through alarming states, such as Unschedulable while a claim binds."""
        import asyncio

        self._held_back = asyncio.get_running_loop().call_later(_SETTLING_SECONDS, self.say, line)

    def _steadied(self, workload: Document) -> Document:
        """An estimate can move with the clock, which is not worth a line each minute."""
        start, told = parse_time(dig(workload, "decision", "estimatedStart")), self._told_start
        if start and told and abs(start - told) < _DRIFT:
            return dict(merged(workload, {"decision": {"estimatedStart": told.isoformat()}}))
        self._told_start = start
        return workload
