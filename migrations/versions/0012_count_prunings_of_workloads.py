"""Count the prunings of workloads, so that a list in memory can tell that it has lost none."""

from alembic import op

revision = "0012"
down_revision = "0011"

# A trigger, so that it also counts those of an older replica, and those made by hand.
_COUNT = "UPDATE revisions SET value = value + 1 WHERE name = 'pruned workloads';"
_TRIGGER = "CREATE TRIGGER count_pruning AFTER DELETE"
_SQLITE = (f"{_TRIGGER} ON workloads BEGIN {_COUNT} END",)
_POSTGRES = (
    f"""
    CREATE FUNCTION count_pruning() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN {_COUNT} RETURN NULL; END $$
    """,
    f"{_TRIGGER} OR TRUNCATE ON workloads FOR EACH STATEMENT EXECUTE FUNCTION count_pruning()",
)


def upgrade() -> None:
    op.execute("INSERT INTO revisions (name, value) VALUES ('pruned workloads', 0)")
    for statement in _SQLITE if op.get_bind().dialect.name == "sqlite" else _POSTGRES:
        op.execute(statement)
