"""How generations are laid out in SQL. What is searched by has a column; the rest is JSON."""

import sqlalchemy as sa

from graphql_api.backends.sql import UtcDateTime, new_metadata

metadata = new_metadata()

generations = sa.Table(
    "generations",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("serial", sa.BigInteger, nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    sa.Column("sync_set", sa.String, nullable=False),
    sa.Column("sync_set_uid", sa.String, nullable=False),
    sa.Column("owner_id", sa.String, nullable=False),
    sa.Column("group_id", sa.String, nullable=False),
    sa.Column("phase", sa.String, nullable=False),
    sa.Column("ponds", sa.String, nullable=False, index=True),
    sa.Column("is_forgotten", sa.Boolean, nullable=False, index=True),
    sa.Column("finished_at", UtcDateTime, index=True),
    sa.Column("record", sa.JSON, nullable=False),
    # The sync set as it was when the generation was started, or last resumed.
    sa.Column("snapshot", sa.JSON, nullable=False),
    sa.Index(None, "sync_set_uid", "phase"),
    # A list is picked and counted from one of these alone.
    sa.Index("ix_generations_by_phase", "phase", "serial", "is_forgotten"),
    sa.Index("ix_generations_by_group", "group_id", "phase", "serial", "is_forgotten"),
    sa.Index(
        "ix_generations_by_sync_set", "sync_set", "serial", "is_forgotten", "group_id", "phase"
    ),
)

# Not tied to `generations`, which are pruned: a slice stays taken for as long as its sync set.
taken_slices = sa.Table(
    "taken_slices",
    metadata,
    sa.Column("sync_set_uid", sa.String, primary_key=True),
    sa.Column("starts_at", UtcDateTime, primary_key=True),
    sa.Column("ends_at", UtcDateTime, primary_key=True),
    sa.Column("generation_id", sa.String, nullable=False),
)

# A row for each sync set that has had a schedule or a generation.
timelines = sa.Table(
    "timelines",
    metadata,
    sa.Column("sync_set_uid", sa.String, primary_key=True),
    # Every tick of that schedule up to then has been dealt with.
    sa.Column("schedule", sa.String),
    sa.Column("through", UtcDateTime),
)
