"""Index what a list of workloads may combine with a label, and with an owner."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

# A trigger, since replicas of the version before go on writing until the new ones are ready.
_FOLLOW = """
    UPDATE workload_labels SET phase = NEW.phase, queue = NEW.queue WHERE workload_id = NEW.id;"""
_TRIGGER = "CREATE TRIGGER update_workload_labels AFTER UPDATE OF phase, queue ON workloads"
_SQLITE = (
    f"{_TRIGGER} WHEN (OLD.phase, OLD.queue) IS NOT (NEW.phase, NEW.queue) BEGIN {_FOLLOW} END",
)
_POSTGRES = (
    f"""
    CREATE FUNCTION update_workload_labels() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN {_FOLLOW} RETURN NULL; END $$
    """,
    f"""
    {_TRIGGER} FOR EACH ROW WHEN ((OLD.phase, OLD.queue) IS DISTINCT FROM (NEW.phase, NEW.queue))
    EXECUTE FUNCTION update_workload_labels()
    """,
    """
    CREATE OR REPLACE FUNCTION complete_workload_label() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        SELECT serial, group_id, owner_id, phase, queue
        INTO NEW.serial, NEW.group_id, NEW.owner_id, NEW.phase, NEW.queue
        FROM workloads WHERE id = NEW.workload_id;
        RETURN NEW;
    END $$
    """,
    "DROP TRIGGER complete_workload_label ON workload_labels",
    """
    CREATE TRIGGER complete_workload_label BEFORE INSERT ON workload_labels
    FOR EACH ROW WHEN (NEW.phase IS NULL) EXECUTE FUNCTION complete_workload_label()
    """,
)


def upgrade() -> None:
    op.drop_index("ix_workloads_by_owner", "workloads")
    columns = ["owner_id", "phase", "serial", "group_id", "kind", "queue"]
    op.create_index("ix_workloads_by_owner", "workloads", columns)

    op.drop_index("ix_workload_labels_by_label", "workload_labels")
    op.add_column("workload_labels", sa.Column("phase", sa.String()))
    op.add_column("workload_labels", sa.Column("queue", sa.String()))
    op.execute(
        "UPDATE workload_labels SET (phase, queue) ="
        " (SELECT phase, queue FROM workloads WHERE id = workload_id)"
    )
    with op.batch_alter_table("workload_labels") as labels:
        labels.alter_column("phase", nullable=False)
    columns = ["label", "serial", "group_id", "owner_id", "phase", "queue"]
    op.create_index("ix_workload_labels_by_label", "workload_labels", columns)
    for statement in _SQLITE if op.get_bind().dialect.name == "sqlite" else _POSTGRES:
        op.execute(statement)
