"""Index the labels of each group, and all that a sync set's generations are counted by."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # In the order in which a running replica locks these tables, or the two could deadlock.
    op.drop_index("ix_generations_sync_set_serial", "generations")
    columns = ["sync_set", "serial", "is_forgotten", "group_id", "phase"]
    op.create_index("ix_generations_by_sync_set", "generations", columns)
    if op.get_bind().dialect.name == "postgresql":
        op.execute("LOCK TABLE workloads")  # For the next migration.
    columns = ["group_id", "serial", "label"]
    op.create_index("ix_workload_labels_by_group", "workload_labels", columns)
