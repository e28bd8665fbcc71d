"""The audit log's text index in SQL: spans of time, each with the parts that its texts have.

The database's own inverted index, FTS5 or GIN, finds the spans that have some parts. Migration 0013
sets it up, and has a trigger queue each new change.
"""

from collections.abc import Iterable

import sqlalchemy as sa

from graphql_api.backends.sql import UtcDateTime, new_metadata

# No `Table` describes them, since they differ between the databases.
UNDESCRIBED = {
    "postgresql": {"change_parts"},
    "sqlite": {f"change_parts{end}" for end in ("", "_config", "_content", "_data", "_idx")},
}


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
    newest = sa.text("""
        SELECT rowid AS begins FROM change_parts WHERE change_parts MATCH :parts AND rowid < :before
        ORDER BY rowid DESC LIMIT :most""")

    @staticmethod
    def as_compared(text: str) -> bytes:
        """For its LIKE, the letters of ASCII have no case."""
        return text.encode().lower()

    @staticmethod
    def encode(parts: Iterable[int]) -> object:
        return " ".join(map("{:x}".format, parts))


class PostgresParts:
    exists = None
    insert = sa.text("INSERT INTO change_parts (begins, parts) VALUES (:begins, :parts)")
    # As expressions, or it would walk the primary key and unpack each span's parts.
    newest = sa.text("""
        SELECT begins FROM change_parts WHERE parts @> :parts AND begins + 0 < :before
        ORDER BY begins + 0 DESC LIMIT :most""")

    @staticmethod
    def as_compared(text: str) -> bytes:
        return text.encode()

    @staticmethod
    def encode(parts: Iterable[int]) -> object:
        return list(parts)
