"""Keep the last good tree."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    table = op.create_table(
        "last_good_tree",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("manifest", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_last_good_tree")),
    )
    op.bulk_insert(table, [{"id": 1}])
