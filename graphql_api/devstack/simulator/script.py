"""Works out in advance what a container prints, how long it runs, and how it exits."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from graphql_api.devstack.simulator.shell import NotUnderstood, commands

SIMULATED_NOTICE = (
    "This container is simulated, and its command is not run. "
    "A simulated node understands only echo, sleep and exit.\n"
)

_SHELLS = ("sh", "bash")
_DURATION = re.compile(r"(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+|infinity)(?P<unit>[smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Plan:
    output: tuple[tuple[float, str], ...]
    """Each line of the log, with its time in seconds from the start."""
    seconds: float
    exit_code: int


def plan(argv: Sequence[str], environment: Mapping[str, str], *, is_init: bool = False) -> Plan:
    """What is not understood runs for ever, except in an init container, where it succeeds."""
    printed: defaultdict[float, str] = defaultdict(str)
    elapsed, exit_code = 0.0, 0
    try:
        for program, *arguments in _commands(argv, environment):
            match [PurePosixPath(program).name, *arguments]:
                case ["echo", "-n", *words]:
                    printed[elapsed] += " ".join(words)
                case ["echo", *words]:
                    printed[elapsed] += " ".join(words) + "\n"
                case ["sleep", text] if duration := _DURATION.fullmatch(text):
                    elapsed += float(duration["number"]) * _SECONDS[duration["unit"]]
                case ["exit"]:
                    break
                case ["exit", code] if re.fullmatch("[0-9]{1,18}", code):
                    exit_code = int(code) % 256
                    break
                case _:
                    raise NotUnderstood
    except NotUnderstood:
        printed[elapsed] += SIMULATED_NOTICE
        elapsed = elapsed if is_init else math.inf
    output = tuple(
        (moment, line)
        for moment, text in printed.items()
        for line in re.findall(r"[^\n]*\n|[^\n]+", text)
        if moment < math.inf
    )
    return Plan(output, elapsed, exit_code)


def _commands(argv: Sequence[str], environment: Mapping[str, str]) -> Iterable[Sequence[str]]:
    if not argv:
        raise NotUnderstood
    if PurePosixPath(argv[0]).name in _SHELLS:
        for option, script in pairwise(argv[1:]):
            if re.fullmatch("-[a-z]*c[a-z]*", option):
                return commands(script, environment)
            if not option.startswith("-"):
                break
    return [argv]
