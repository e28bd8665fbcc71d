"""Index the labels of each group, for its jobs in the order of their schedules."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    columns = ["group_id", "serial", "label"]
    op.create_index("ix_workload_labels_by_group", "workload_labels", columns)
