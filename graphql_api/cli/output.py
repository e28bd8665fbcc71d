"""Results go to standard output, and all that is said about them to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, TextIO

import typer

from graphql_api.cli import text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_UNLIMITED_WIDTH = 10**6


@dataclass(frozen=True)
class Styled:
    text: str
    style: str


Row = Sequence[str | Styled | None]


def write(content: str, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    stream.write(content)
    stream.flush()


def show(line: str) -> None:
    write(_fitted(line, sys.stdout))


def say(line: str) -> None:
    write(_fitted(line, sys.stderr), err=True)


def _fitted(line: str, stream: TextIO) -> str:
    """A terminal would break it in the middle of a word."""
    line = text.one_line(line)
    if stream.isatty():
        width = shutil.get_terminal_size().columns
        line = textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
    return line + "\n"


def end_interrupted_line() -> None:
    """Ends the line on which a terminal has printed ^C."""
    if sys.stderr.isatty():
        write("\n", err=True)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def show_json(value: object) -> None:
    write(json.dumps(value, indent=2) + "\n")


def show_verbatim(content: str, *, err: bool = False) -> None:
    """A file or a pipe gets it unchanged."""
    is_terminal = (sys.stderr if err else sys.stdout).isatty()
    write(text.log_text(content) if is_terminal else content, err=err)


def show_table(
    titles: Sequence[str],
    rows: Sequence[Row],
    *,
    numbers: Collection[str] = (),
    elastic: Collection[str] = (),
    err: bool = False,
) -> None:
    """One line a row. On a narrow terminal, the `elastic` columns are cut short first."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: str | Styled | None) -> Text:
        styled = value if isinstance(value, Styled) else Styled(value or "", "")
        return Text(text.one_line(styled.text), styled.style, no_wrap=True, overflow="ellipsis")

    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in titles:
        table.add_column(
            cell(title),
            justify="right" if title in numbers else "left",
            no_wrap=title not in elastic,
        )
    for row in rows:
        table.add_row(*map(cell, row))
    stream = sys.stderr if err else sys.stdout
    width = shutil.get_terminal_size().columns if stream.isatty() else _UNLIMITED_WIDTH
    console = Console(file=stream, width=width, height=len(rows) + 1)
    with console.capture() as captured:
        console.print(table)
    write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()), err=err)
