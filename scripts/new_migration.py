"""Draft the migration from the last one to today's tables: new_migration.py 0002 "Add a thing"."""

import sys

import sqlalchemy as sa
from alembic import command

from graphql_api.backends.migrate import alembic_config

number, message = sys.argv[1:]
with sa.create_engine("sqlite://").begin() as connection:
    config = alembic_config(connection)
    command.upgrade(config, "head")
    command.revision(config, message, autogenerate=True, rev_id=number)
