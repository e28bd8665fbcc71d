"""Keep generations."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "generations",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("serial", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("sync_set", sa.String(), nullable=False),
        sa.Column("sync_set_uid", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("group_id", sa.String(), nullable=False),
        sa.Column("phase", sa.String(), nullable=False),
        sa.Column("ponds", sa.String(), nullable=False),
        sa.Column("is_forgotten", sa.Boolean(), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("record", sa.JSON(), nullable=False),
        sa.Column("snapshot", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_generations")),
        sa.UniqueConstraint("serial", name=op.f("uq_generations_serial")),
    )
    op.create_index(op.f("ix_generations_finished_at"), "generations", ["finished_at"])
    op.create_index(op.f("ix_generations_group_id_serial"), "generations", ["group_id", "serial"])
    op.create_index(op.f("ix_generations_is_forgotten"), "generations", ["is_forgotten"])
    op.create_index(op.f("ix_generations_phase"), "generations", ["phase"])
    op.create_index(op.f("ix_generations_ponds"), "generations", ["ponds"])
    op.create_index(op.f("ix_generations_revision"), "generations", ["revision"])
    op.create_index(op.f("ix_generations_sync_set_serial"), "generations", ["sync_set", "serial"])
    op.create_index(
        op.f("ix_generations_sync_set_uid_phase"), "generations", ["sync_set_uid", "phase"]
    )
    op.create_table(
        "taken_slices",
        sa.Column("sync_set_uid", sa.String(), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("generation_id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint(
            "sync_set_uid", "starts_at", "ends_at", name=op.f("pk_taken_slices")
        ),
    )
    op.create_table(
        "timelines",
        sa.Column("sync_set_uid", sa.String(), nullable=False),
        sa.Column("schedule", sa.String(), nullable=True),
        sa.Column("through", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("sync_set_uid", name=op.f("pk_timelines")),
    )
    op.execute("INSERT INTO revisions (name, value) VALUES ('generations', 0)")
