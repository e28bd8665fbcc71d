import asyncio
import csv
import io
import sys

import pytest

from graphql_api.cli import narration, output, text
from graphql_api.cli.capacity import gpu_rows, tree_rows
from graphql_api.cli.launching import exit_code
from graphql_api.cli.narration import Narrator
from graphql_api.cli.usage import csv_of


class Terminal(io.StringIO):
    def isatty(self):
        return True


def use_terminal(monkeypatch):
    for stream in ("stdout", "stderr"):
        monkeypatch.setattr(sys, stream, sys.stdout if stream == "stderr" else Terminal())
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("TERM", "dumb")
    return sys.stdout


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("[bold]Größe :smile: 日本", "[bold]Größe :smile: 日本"),
        ("a\r\n  b\tc\n", "a b c"),
        ("\x1b]0;title\x07", r"\x1b]0;title\x07"),
        ("\x9b2J \u202eabc\u2028", r"\x9b2J \u202eabc\u2028"),
    ],
)
def test_a_name_stays_text_on_one_line(capsys, given, shown):
    output.show_table(["NAME"], [[given]])
    output.show(given)
    assert capsys.readouterr().out == f"NAME\n{shown}\n{shown}\n"


def test_a_narrow_terminal_cuts_names_short_and_never_an_id(monkeypatch):
    terminal = use_terminal(monkeypatch)
    output.show_table(["ID", "NAME"], [["job-0123456789ab", "a long name " * 5]], elastic=["NAME"])
    assert terminal.getvalue().splitlines()[1] == "job-0123456789ab  a long name…"


def test_a_log_keeps_its_colours_on_a_terminal_and_everything_in_a_pipe(monkeypatch, capsys):
    log = "\x1b[31m10%\r\x1b[K20%\x1b[2J\x1b]52;c;x\x07"
    narrator = Narrator()
    narrator.on_log(log)
    narrator.say("Done.")
    assert capsys.readouterr() == (log, "Done.\n")

    terminal = use_terminal(monkeypatch)
    narrator.on_log(log)
    narrator.say("Done.")
    assert terminal.getvalue() == "\x1b[31m10%\r\x1b[K20%" + r"\x1b]52;c;x\x07" + "\x1b[0m\nDone.\n"


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1"])
def test_a_spreadsheet_takes_no_name_for_a_formula(name):
    hours = {"gpuHours": 1.5, "cpuHours": 0.123456, "memoryGibHours": 0.0}
    content = csv_of([{"group": name, "user": 'a,"b";=c', **hours}], ["group", "user"])
    [_, row] = csv.reader(io.StringIO(content))
    assert row == ["'" + text.one_line(name), 'a,"b";=c', "1.5", "0.1235", "0.0"]


def test_the_tree_is_drawn_with_memory_in_gibibytes():
    def node(name, parent, used=None):
        empty = {field: {} for field in ("effectiveMin", "effectiveMax", "borrowed", "pending")}
        return {"id": name, "name": name, "parentId": parent, "used": used or {}, **empty}

    nodes = [node("r", None), node("a", "r"), node("b", "r"), node("c", "a", {"memory": "1536Mi"})]
    rows = tree_rows(nodes, "memory")
    assert [row[0] for row in rows] == ["r", "├─ a", "│  └─ c", "└─ b"]
    assert [cell.text for cell in rows[2][1:]] == ["0", "-", "1.5Gi", "0", "0"]


def test_cards_are_counted_with_their_shares_and_unnamed_holders():
    def card(*holders, problem=None):
        held = [{"user": user, "group": None, "memory": share} for user, share in holders]
        known = {"node": "n", "resourceName": "nvidia.com/gpu", "properties": {}}
        return known | {"free": not (held or problem), "holders": held, "problem": problem}

    cards = [card(("ann", "8Gi"), ("ann", "8Gi")), card((None, None)), card(), card(problem="hot")]
    [(node, model, memory, free, holders)] = gpu_rows(cards)
    assert (node, model, memory, free.text) == ("n", "nvidia.com/gpu", "-", "1/4")
    assert holders == "ann 2x8Gi, others 1, (hot)"
    assert gpu_rows([card() | {"properties": {"memory": "HBM3"}}])[0][2] == "HBM3"


@pytest.mark.parametrize(
    ("phase", "own", "code"),
    [("SUCCEEDED", 0, 0), ("FAILED", 137, 137), ("FAILED", 256, 1), ("CANCELLED", None, 1)],
)
def test_only_success_exits_with_0(phase, own, code):
    assert exit_code({"phase": phase, "exitCode": own}) == code


def test_a_wait_is_told_once_and_again_only_when_it_has_really_changed(capsys):
    narrator, plain = Narrator(), dict.fromkeys(("reason", "message", "exitCode"))
    for position, start in ((2, "10:00"), (2, "10:01"), (1, "10:14"), (1, "12:00")):
        decision = {"verdict": "WAIT", "summary": "It is waiting.", "position": position}
        decision["obstacles"] = [{"message": "first"}, {"message": "no card is free"}]
        decision["estimatedStart"] = f"2030-01-01T{start}:00Z"
        narrator.on_change({"phase": "QUEUED", "decision": decision, **plain})
    assert [
        line.partition(", it starts at")[0] for line in capsys.readouterr().err.splitlines()
    ] == [
        "It is waiting.",
        "Also, no card is free.",
        "It is number 2 in its queue.",
        "If all work runs until its deadline",
        "It is number 1 in its queue.",
        "If all work runs until its deadline",
    ]


async def test_only_a_hindrance_that_lasts_is_told_of_a_start(capsys, monkeypatch):
    monkeypatch.setattr(narration, "_SETTLING_SECONDS", 0)
    narrator, starting = Narrator(), {"phase": "STARTING", "decision": None, "exitCode": None}
    for reason in ("Unschedulable", "ImagePullBackOff", "ImagePullBackOff"):
        narrator.on_change(starting | {"reason": reason, "message": None})
    await asyncio.sleep(0.001)
    assert capsys.readouterr().err == "It is starting.\nIt has not started yet: ImagePullBackOff\n"
