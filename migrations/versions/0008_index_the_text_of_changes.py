"""Index the subjects of changes by trigram, where the database can. 0013 replaces that."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

# The index keeps no copy of a text, so it must be told the same one again to forget it.
_TEXT = "{0}.subjects || ' ' || coalesce({0}.about, '')"

_SQLITE_INDEX = """
    CREATE VIRTUAL TABLE change_texts
    USING fts5(text, tokenize = 'trigram', content = '', detail = none, columnsize = 0)"""
_SQLITE_UPKEEP = (
    # The rowids of `changes` would not do: VACUUM and a dump may number them anew.
    "CREATE TABLE change_numbers (number INTEGER PRIMARY KEY, change_id TEXT NOT NULL UNIQUE)",
    "CREATE TABLE changes_to_index (change_id TEXT NOT NULL)",
    "INSERT INTO changes_to_index SELECT id FROM changes ORDER BY started_at",
    """
    CREATE TRIGGER queue_change AFTER INSERT ON changes BEGIN
        INSERT INTO changes_to_index VALUES (new.id);
    END""",
    f"""
    CREATE TRIGGER index_change AFTER DELETE ON changes_to_index BEGIN
        INSERT INTO change_numbers (change_id) SELECT id FROM changes WHERE id = old.change_id;
        INSERT INTO change_texts (rowid, text)
        SELECT number, {_TEXT.format("changes")}
        FROM change_numbers JOIN changes ON id = change_id WHERE change_id = old.change_id;
    END""",
    f"""
    CREATE TRIGGER forget_change AFTER DELETE ON changes BEGIN
        INSERT INTO change_texts (change_texts, rowid, text)
        SELECT 'delete', number, {_TEXT.format("old")} FROM change_numbers WHERE change_id = old.id;
        DELETE FROM change_numbers WHERE change_id = old.id;
    END""",
)

_SCHEMA = (
    "SELECT CAST(extnamespace AS regnamespace)::text FROM pg_extension WHERE extname = 'pg_trgm'"
)
# Every search reads the whole list of new entries, and the write that fills it waits for the merge.
_POSTGRES_INDEX = """
    CREATE INDEX ix_changes_text ON changes
    USING gin (CAST(subjects AS text) {0}.gin_trgm_ops, about {0}.gin_trgm_ops)
    WITH (gin_pending_list_limit = 256)"""


def upgrade() -> None:
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    try:
        with connection.begin_nested():
            op.execute(_SQLITE_INDEX if is_sqlite else "CREATE EXTENSION IF NOT EXISTS pg_trgm")
            if not is_sqlite:
                op.execute(_POSTGRES_INDEX.format(connection.scalar(sa.text(_SCHEMA))))
    except sa.exc.DBAPIError:
        return
    for statement in _SQLITE_UPKEEP if is_sqlite else ():
        op.execute(statement)
