"""Reads the files that users name."""

import json
import sys
from pathlib import Path

from graphql_api.base.errors import BadInput

STANDARD_INPUT = Path("-")

_LARGEST_BYTES = 2**24


def title_of(path: Path) -> str:
    return "Standard input" if path == STANDARD_INPUT else str(path)


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes."""
    try:
        with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
        if len(data) > _LARGEST_BYTES:
            raise BadInput(title_of(path), "is larger than 16 MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput(title_of(path), f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(title_of(path), f"line {line} is not UTF-8; save it as that") from None
