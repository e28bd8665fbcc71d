"""Index the lists of workloads and changes."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for replaced in ("phase", "owner_id_serial", "owner_id_phase", "group_id_serial"):
        op.drop_index(f"ix_workloads_{replaced}", "workloads")
    op.create_index("ix_workloads_by_phase", "workloads", ["phase", "serial", "group_id"])
    op.create_index(
        "ix_workloads_by_owner", "workloads", ["owner_id", "phase", "serial", "group_id", "kind"]
    )
    op.create_index("ix_workloads_by_queue", "workloads", ["queue", "phase", "serial", "group_id"])
    op.create_index(
        "ix_workloads_by_group",
        "workloads",
        ["group_id", "phase", "serial", "kind", "owner_id", "created_at", "display_name", "id"],
    )
    for column in ("actor_name", "actor_id", "token_id"):
        op.create_index(f"ix_changes_{column}_started_at", "changes", [column, "started_at"])
