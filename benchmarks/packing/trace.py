"""Reads a list of nodes and a list of pods."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# One card, in the thousandths that a trace counts in.
WHOLE = 1000

_OPTIONAL_OF_PODS = ("memory_mib", "gpu_milli", "gpu_spec")
_MOST_CARDS = 1024
# So that MiB still fit 64 bits as bytes.
_LARGEST = 10**12
# pandas writes 4 as 4.0 in a column that has gaps. But 4.000 may well be four thousand.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,20})(\.00?)?")


class TraceError(Exception):
    pass


class Machine(NamedTuple):
    cpu: int
    memory: int
    cards: int
    model: str


class Request(NamedTuple):
    cpu: int
    memory: int
    cards: int = 0
    # Thousandths of each of its cards.
    share: int = 0
    # With none, any will do.
    models: frozenset[str] = frozenset()

    @property
    def demand(self) -> int:
        return self.cards * self.share


@dataclass(frozen=True)
class Trace:
    machines: Sequence[Machine]
    requests: Sequence[Request]

    @property
    def capacity(self) -> int:
        return WHOLE * sum(each.cards for each in self.machines)


def read_trace(nodes: Path, pods: Path) -> Trace:
    trace = Trace(
        [_machine(row) for row in _rows(nodes, ("cpu_milli", "memory_mib", "gpu"), ("model",))],
        [_request(row) for row in _rows(pods, ("cpu_milli", "num_gpu"), _OPTIONAL_OF_PODS)],
    )
    if not trace.capacity:
        raise TraceError(f"{nodes}: no node has a GPU")
    if not any(each.demand for each in trace.requests):
        raise TraceError(f"{pods}: no pod asks for a GPU")
    return trace


def describe(trace: Trace) -> str:
    """What was read, so that a misspelt column or model, or a row of totals, shows."""
    models, requests = {each.model for each in trace.machines} - {""}, trace.requests
    text = (
        f"{len(trace.machines):,} nodes with {trace.capacity // WHOLE:,} GPUs "
        f"of {len(models)} models. {len(requests):,} pods ask for "
        f"{sum(each.demand for each in requests) / WHOLE:,.1f} GPUs; "
        f"{sum(0 < each.share < WHOLE for each in requests):,} want a share, and "
        f"{sum(bool(each.models) for each in requests):,} name models."
    )
    if unnamed := sum(each.cards for each in trace.machines if not each.model):
        text += f" {unnamed:,} GPUs have no model."
    absent = {model for each in requests for model in each.models} - models
    return f"{text} No node has {', '.join(sorted(absent))}." if absent else text


@dataclass(frozen=True)
class _Row:
    where: str
    cells: dict[str, str]

    def number(
        self, column: str, *, if_empty: int | None = None, least: int = 0, most: int = _LARGEST
    ) -> int:
        text = self.cells.get(column, "")
        if not text and if_empty is not None:
            return if_empty
        if not (match := _WHOLE_NUMBER.fullmatch(text)) or not least <= int(match[1]) <= most:
            raise TraceError(
                f"{self.where}: {column} is {text!r}; "
                f"write a whole number from {least} to {most}, in digits alone"
            )
        return int(match[1])


def _machine(row: _Row) -> Machine:
    cards = row.number("gpu", if_empty=0, most=_MOST_CARDS)
    model = row.cells.get("model", "") if cards else ""
    return Machine(row.number("cpu_milli"), row.number("memory_mib"), cards, model)


def _request(row: _Row) -> Request:
    cpu, memory = (row.number(column, if_empty=0) for column in ("cpu_milli", "memory_mib"))
    if not (cards := row.number("num_gpu", if_empty=0, most=_MOST_CARDS)):
        return Request(cpu, memory)
    share = row.number("gpu_milli", if_empty=WHOLE, least=1, most=WHOLE)
    models = frozenset(each.strip() for each in row.cells.get("gpu_spec", "").split("|"))
    return Request(cpu, memory, cards, share, models - {""})


def _rows(path: Path, required: Sequence[str], optional: Sequence[str]) -> Iterator[_Row]:
    lines = _lines(path)
    where, names = next(lines, (str(path), []))
    header = [re.sub(r"[\s-]+", "_", name.lower()) for name in names]
    if missing := [name for name in required if name not in header]:
        raise TraceError(
            f"{where}: the header lacks {', '.join(missing)}; the first line must name the columns"
        )
    if repeated := [name for name in (*required, *optional) if header.count(name) > 1]:
        raise TraceError(f"{where}: the header has {repeated[0]} twice; keep one")
    for where, cells in lines:
        if any(cells[len(header) :]):
            raise TraceError(f"{where}: has {len(cells)} cells, but the header has {len(header)}")
        row = dict(zip(header, cells, strict=False))
        if lacking := [name for name in required if name not in row]:
            raise TraceError(f"{where}: ends before the column {lacking[0]}")
        yield _Row(where, row)


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
            delimiter = max(",;\t", key="".join(lines[:1]).count)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                if any(stripped := [cell.strip() for cell in cells]):
                    yield f"{path}, line {reader.line_num}", stripped
    except OSError as error:
        raise TraceError(f"{path}: {error.strerror}") from error
    except (UnicodeError, csv.Error) as error:
        raise TraceError(f"{path}: is not CSV in UTF-8 ({error})") from error
