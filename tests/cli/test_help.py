import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from graphql_api.cli.main import build_app

MANUAL = Path(__file__).parents[2] / "docs/command-line.md"
RELEASED = {
    "dev": "--state --port --empty --database --no-serve --ssh",
    "setup": "--url --origin --realm --client-id --playground-client-id --everyone-group "
    "--audience --audience-for --admin --admin-realm --admin-client --secret-file --dry-run",
    "serve": "--port",
    "broker": "--port",
    "doctor": "--repair --restored",
    "release": "--kubeconfig",
    **dict.fromkeys(("migrate", "fetch-playground", "schema"), ""),
}
HEAVY = {"asyncio", "httpx", "pydantic", "rich", "sqlalchemy", "strawberry", "yaml", "aiohttp"}


@pytest.fixture(scope="module")
def moorage():
    return typer.main.get_command(build_app())


def flags_of(command):
    own = {flag for parameter in command.params for flag in parameter.opts}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_the_help_lists_every_command_and_imports_nothing_heavy(moorage):
    command = [sys.executable, "-X", "importtime", "-m", "graphql_api", "--help"]
    env = os.environ | {"COLUMNS": "80"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=env)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in imported
    assert imported & HEAVY == set()
    assert set(re.findall(r"^  ([a-z][-a-z]+)  ", done.stdout, re.MULTILINE)) == {*moorage.commands}
    assert "\nFor administrators:\n  apply " in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_released_commands_keep_their_flags(moorage):
    for name, flags in RELEASED.items():
        assert flags_of(moorage.commands[name]) >= set(flags.split())


def test_the_manual_has_every_command_and_no_flag_that_does_not_exist(moorage):
    manual = MANUAL.read_text()
    assert [name for name in moorage.commands if f"`{name}" not in manual] == []
    assert set(re.findall(r"(?<![-\w])--[a-z][-a-z]*", manual)) <= flags_of(moorage) | {"--help"}


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["ps", "--al"], "No such option: --al"),
        (["--nope"], "No such option: --nope. See `moorage --help`."),
        (["token", "delete"], "Missing argument 'ID'. See `moorage token delete --help`."),
    ],
)
def test_a_mistyped_command_gets_one_line(moorage, capsys, arguments, line):
    with pytest.raises(SystemExit, match="2"):
        moorage(arguments, prog_name="moorage")
    printed, said = capsys.readouterr()
    assert (printed, said.count("\n")) == ("", 1)
    assert said.startswith(f"Error: {line}")
