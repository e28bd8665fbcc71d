"""Replace the trigram index of changes with one of spans of time. See changes/text_index.py."""

import logging

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

log = logging.getLogger("graphql_api.migrations")

_ROW_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# A trigger, so that it also queues the changes of an older replica.
_TRIGGER = "CREATE TRIGGER queue_change AFTER INSERT ON changes"
_QUEUE = "INSERT INTO changes_to_index (started_at, change_id)"

_SQLITE_OLD = (
    *(f"TRIGGER IF EXISTS {verb}_change" for verb in ("queue", "index", "forget")),
    *(f"TABLE IF EXISTS {each}" for each in ("changes_to_index", "change_numbers", "change_texts")),
)
_SQLITE = (
    f"{_TRIGGER} BEGIN {_QUEUE} VALUES (new.started_at, new.id); END",
    # An actor's changes lie on as many pages, of which SQLite keeps few. So these get their texts.
    *(
        statement.format(who)
        for who in ("actor_name", "actor_id", "token_id")
        for statement in (
            "DROP INDEX ix_changes_{0}_started_at",
            "CREATE INDEX ix_changes_{0}_started_at ON changes ({0}, started_at, subjects, about)",
        )
    ),
)
_SQLITE_INDEX = (
    """
    CREATE VIRTUAL TABLE change_parts
    USING fts5(parts, tokenize = 'ascii', detail = none, columnsize = 0)""",
    """
    CREATE TRIGGER forget_span AFTER DELETE ON change_spans BEGIN
        DELETE FROM change_parts WHERE rowid = old.begins;
    END""",
)
_POSTGRES = (
    f"""
    CREATE FUNCTION queue_change() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN {_QUEUE} SELECT started_at, id FROM added ORDER BY 1 LIMIT 1; RETURN NULL; END $$
    """,
    f"{_TRIGGER} REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION queue_change()",
    """
    CREATE TABLE change_parts (
        begins bigint PRIMARY KEY REFERENCES change_spans ON DELETE CASCADE,
        parts integer[] NOT NULL
    )""",
    # Every search reads the whole list of pending entries, but without one, writing is far slower.
    """
    CREATE INDEX ix_change_parts ON change_parts USING gin (parts)
    WITH (gin_pending_list_limit = 256)""",
)


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    for old in _SQLITE_OLD if is_sqlite else ("INDEX IF EXISTS ix_changes_text",):
        op.execute(f"DROP {old}")
    op.create_table(
        "changes_to_index",
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("change_id", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("started_at", "change_id", name="pk_changes_to_index"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "change_spans",
        sa.Column("begins", _ROW_ID, nullable=False, autoincrement=False),
        sa.Column("ends", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("begins", name="pk_change_spans"),
    )
    for statement in _SQLITE if is_sqlite else _POSTGRES:
        op.execute(statement)
    if is_sqlite:
        _index_if_sqlite_can()
    op.execute("INSERT INTO revisions (name, value) VALUES ('indexings of changes', 0)")
    # The server indexes all from there on, in the background.
    op.execute(f"{_QUEUE} SELECT started_at, id FROM changes ORDER BY 1 LIMIT 1")


def _index_if_sqlite_can() -> None:
    try:
        with op.get_bind().begin_nested():
            for statement in _SQLITE_INDEX:
                op.execute(statement)
    except sa.exc.DBAPIError as error:
        log.warning("the audit log will be searched without an index: %s", error.orig)
