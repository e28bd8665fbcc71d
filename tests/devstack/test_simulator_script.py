"""What a simulated container makes of its command."""

import math
import subprocess

import pytest

from graphql_api.devstack.simulator.script import SIMULATED_NOTICE, Plan, plan

VARIABLES = {"WHO": "world", "SPACED": " a  b ", "EMPTY": "", "SLY": "x; exit 9", "CODE": "7"}


def plan_of(script: str) -> Plan:
    return plan(["/bin/sh", "-c", script], VARIABLES)


def log_of(planned: Plan) -> str:
    return "".join(line for _, line in planned.output)


@pytest.mark.parametrize(
    "script",
    [
        "",
        "echo",
        "echo hello   world",
        "echo a; echo b && echo c\n\necho d;",
        "echo a &&\n  echo b",
        "# a comment; exit 1\necho a # another\necho a#b",
        "echo 'a;  $WHO' \"b &&  $WHO\" c'd'\"e\"",
        'echo \'$(HOME) $$\' \\$WHO "\\$WHO \\"" 5$ a\\ \\ b',
        "echo $WHO ${WHO}s $WHOs.",
        'echo [$SPACED] "[$SPACED]" $EMPTY "" end',
        "echo $SLY",
        "echo one \\\n  two",
        "echo 'two\nlines'",
        "echo -n a; /bin/echo b",
        "echo a; exit 3; echo b",
        "exit $CODE",
        "exit 257",
        "exit; python train.py",
    ],
)
def test_a_script_prints_and_exits_as_in_a_real_shell(script: str) -> None:
    real = subprocess.run(["/bin/sh", "-c", script], env=VARIABLES, capture_output=True, text=True)
    planned = plan_of(script)
    assert (log_of(planned), planned.exit_code) == (real.stdout, real.returncode)
    assert planned.seconds == 0


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["echo", "$WHO;", "b"], Plan(((0, "$WHO; b\n"),), 0, 0)),
        (["sleep", "0.25"], Plan((), 0.25, 0)),
        (["/bin/sleep", "2m"], Plan((), 120, 0)),
        (["sleep", "infinity"], Plan((), math.inf, 0)),
        (["exit", "2"], Plan((), 0, 2)),
        (["bash", "-e", "-lc", "sleep 1; echo a; sleep .5"], Plan(((1, "a\n"),), 1.5, 0)),
        (["sh", "-c", "sleep infinity; echo never"], Plan((), math.inf, 0)),
    ],
)
def test_sleep_sets_the_times(argv: list[str], expected: Plan) -> None:
    assert plan(argv, VARIABLES) == expected


@pytest.mark.parametrize(
    "rest",
    [
        "python train.py",
        "echo a | wc",
        "echo a > file",
        "echo a || exit 1",
        "echo $(date)",
        'echo "`date`"',
        "echo ${WHO:-x}",
        "echo 'unclosed",
        "sleep soon",
        "exit badly",
    ],
)
def test_a_script_runs_for_ever_from_what_is_not_understood(rest: str) -> None:
    planned = plan_of(f"echo before; {rest}; exit 1")
    assert (log_of(planned), planned.seconds) == (f"before\n{SIMULATED_NOTICE}", math.inf)


@pytest.mark.parametrize("argv", [[], ["jupyter", "lab"], ["sh"], ["sh", "run.sh", "-c", "exit"]])
def test_another_command_runs_for_ever_except_in_an_init_container(argv: list[str]) -> None:
    assert plan(argv, {}) == Plan(((0, SIMULATED_NOTICE),), math.inf, 0)
    assert plan(argv, {}, is_init=True) == Plan(((0, SIMULATED_NOTICE),), 0, 0)
