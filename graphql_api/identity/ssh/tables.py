"""The tables of keys and logins."""

import sqlalchemy as sa

from graphql_api.backends.sql import UtcDateTime, new_metadata

metadata = new_metadata()

ssh_keys = sa.Table(
    "ssh_keys",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("owner_id", sa.String, nullable=False),
    sa.Column("fingerprint", sa.String, nullable=False),
    sa.Column("public_key", sa.String, nullable=False),
    sa.Column("comment", sa.String, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("last_used_at", UtcDateTime),
    # For each user alone, or anybody could block another's key by registering it first.
    sa.UniqueConstraint("owner_id", "fingerprint"),
)

server_keys = sa.Table(
    "server_keys",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("private", sa.String, nullable=False),
    sa.Column("public", sa.String, nullable=False),
)

logins = sa.Table(
    "logins",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("workload_id", sa.String, nullable=False, index=True),
    sa.Column("user_id", sa.String, nullable=False),
    sa.Column("key_id", sa.String, nullable=False),
    # The broker's.
    sa.Column("token_id", sa.String, nullable=False),
    sa.Column("client", sa.String),
    sa.Column("opened_at", UtcDateTime, nullable=False),
    # On the database's clock. Once it is closed, the time of the logout.
    sa.Column("expires", sa.Double, nullable=False, index=True),
    sa.Column("is_closed", sa.Boolean, nullable=False),
)
