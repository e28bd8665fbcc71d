"""Index the lists of generations and sync sets."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for replaced in ("phase", "group_id_serial"):
        op.drop_index(f"ix_generations_{replaced}", "generations")
    listed = ["phase", "serial", "is_forgotten"]
    op.create_index("ix_generations_by_phase", "generations", listed)
    op.create_index("ix_generations_by_group", "generations", ["group_id", *listed])
    op.create_index(op.f("ix_sync_sets_group_id"), "sync_sets", ["group_id"])
