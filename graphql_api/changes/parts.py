"""Turns texts and names into the numbers that the audit log is indexed by.

Stored spans depend on them. A migration must have those cut anew if any changes.
"""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_Codes = NDArray[np.int64]

# Each kind of part has a range of its own. Below both lie the runs of up to three bytes.
_LONG_RUNS, _NAMES = 1 << 24, 1 << 30
# Ids would fill the index with long runs, and their short ones already tell them apart.
_MOST_DIGITS = 3
_A_PRIME = 65_521


def parts_in(text: bytes) -> list[int]:
    """All that a search for any piece of it can ask for."""
    return _distinct(_runs(text))


def parts_to_find(text: bytes) -> list[int]:
    """Without those that others imply."""
    ones, twos, threes, sixes = _runs(text)
    return _distinct([threes, sixes] if len(threes) else [twos] if len(twos) else [ones])


def parts_for(names: Iterable[str | None]) -> set[int]:
    """One for each actor's name or id, or token's id."""
    return {_NAMES | zlib.crc32(each.encode()) >> 2 for each in names if each}


def _runs(text: bytes) -> list[_Codes]:
    ones = np.frombuffer(text, np.uint8).astype(np.int64)
    twos = ones[:-1] << 8 | ones[1:]
    threes = twos[:-1] << 8 | ones[2:]
    # Or "a100-eval" would seem to be wherever "a100-train" and "v100-eval" are.
    sixes = _LONG_RUNS | (threes[:-3] << 24 | threes[3:]) % _A_PRIME
    digits_before = np.append(0, np.cumsum((ones >= ord("0")) & (ones <= ord("9"))))
    return [ones, twos, threes, sixes[digits_before[6:] - digits_before[:-6] <= _MOST_DIGITS]]


def _distinct(runs: list[_Codes]) -> list[int]:
    parts: list[int] = np.unique(np.concatenate(runs)).tolist()
    return parts
