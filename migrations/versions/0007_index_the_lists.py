"""Index the lists of workloads and changes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_COPIED = ("serial", "group_id", "owner_id")
_COPY_FOR_OLD_REPLICAS = (
    """
    CREATE FUNCTION complete_workload_label() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        SELECT serial, group_id, owner_id INTO NEW.serial, NEW.group_id, NEW.owner_id
        FROM workloads WHERE id = NEW.workload_id;
        RETURN NEW;
    END $$
    """,
    """
    CREATE TRIGGER complete_workload_label BEFORE INSERT ON workload_labels
    FOR EACH ROW WHEN (NEW.serial IS NULL) EXECUTE FUNCTION complete_workload_label()
    """,
)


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
    _widen_labels()


def _widen_labels() -> None:
    op.drop_index("ix_workload_labels_label", "workload_labels")
    op.add_column("workload_labels", sa.Column("serial", sa.BigInteger()))
    op.add_column("workload_labels", sa.Column("group_id", sa.String()))
    op.add_column("workload_labels", sa.Column("owner_id", sa.String()))
    op.execute(
        "UPDATE workload_labels SET (serial, group_id, owner_id) ="
        " (SELECT serial, group_id, owner_id FROM workloads WHERE id = workload_id)"
    )
    with op.batch_alter_table("workload_labels") as labels:
        for name in _COPIED:
            labels.alter_column(name, nullable=False)
    op.create_index("ix_workload_labels_by_label", "workload_labels", ["label", *_COPIED])
    # There, replicas of the version before go on launching until the new ones are ready.
    if op.get_bind().dialect.name == "postgresql":
        for statement in _COPY_FOR_OLD_REPLICAS:
            op.execute(statement)
