"""The audit log's text index in SQL: spans of time, each with the parts that its texts have.

A part is one to three bytes of a text, or stands for who made a change. The database's own inverted
index, FTS5 or GIN, finds the spans that have some parts. Migration 0013 sets it up, and has a
trigger queue each new change. What is stored depends on `parts_of` and `parts_for` as they are.
"""

import zlib
from collections.abc import Iterable

import numpy as np
import sqlalchemy as sa

from graphql_api.backends.sql import UtcDateTime, new_metadata

# They differ between the databases, so no `Table` describes them.
OPTIONAL_NAMES = {
    "postgresql": {"change_parts"},
    "sqlite": {f"change_parts{end}" for end in ("", "_config", "_content", "_data", "_idx")},
}

LONGEST_PART = 3

metadata = new_metadata()

# Each begins where the last one ends, in microseconds since 1970.
spans = sa.Table(
    "change_spans",
    metadata,
    sa.Column(
        "begins",
        sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    sa.Column("ends", sa.BigInteger, nullable=False),
)

# The spans hold only until the earliest of these. A change can commit long after it began.
queue = sa.Table(
    "changes_to_index",
    metadata,
    sa.Column("started_at", UtcDateTime, primary_key=True),
    sa.Column("change_id", sa.String, primary_key=True),
    sqlite_with_rowid=False,
)

END_OF_SPANS = sa.select(spans.c.ends).order_by(spans.c.begins.desc()).limit(1).correlate(None)
EARLIEST_QUEUED = sa.select(sa.func.min(queue.c.started_at))


class SqliteParts:
    exists = sa.text("SELECT 1 FROM sqlite_master WHERE name = 'change_parts'")
    insert = sa.text("INSERT INTO change_parts (rowid, parts) VALUES (:begins, :parts)")
    having = sa.text("SELECT rowid AS begins FROM change_parts WHERE change_parts MATCH :parts")

    @staticmethod
    def encode(parts: Iterable[int]) -> object:
        return " ".join(map("{:x}".format, parts))


class PostgresParts:
    exists = None
    insert = sa.text("INSERT INTO change_parts (begins, parts) VALUES (:begins, :parts)")
    having = sa.text("SELECT begins FROM change_parts WHERE parts @> :parts")

    @staticmethod
    def encode(parts: Iterable[int]) -> object:
        return list(parts)


def parts_of(text: str, *lengths: int) -> list[int]:
    """Each once. As for SQLite's LIKE, only the letters of ASCII have no case."""
    codes = np.frombuffer(text.encode().lower(), np.uint8).astype(np.int32)
    by_length = [codes]
    while len(by_length) < max(lengths):
        by_length.append(by_length[-1][:-1] << 8 | codes[len(by_length) :])
    parts: list[int] = np.unique(np.concatenate([by_length[n - 1] for n in lengths])).tolist()
    return parts


def parts_for(names: Iterable[str | None]) -> set[int]:
    """One for each actor's name or id, or token's id. They lie above those of any text."""
    return {zlib.crc32(each.encode()) >> 2 | 1 << 30 for each in names if each}
