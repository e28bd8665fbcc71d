"""Alembic runs this. The connection, and its transaction, come from the caller."""

from typing import Literal

from alembic import context
from sqlalchemy.schema import SchemaItem

from graphql_api.app.tables import ALL_METADATA
from graphql_api.backends.sql import UtcDateTime
from graphql_api.changes.spans import UNDESCRIBED


def render_item(_kind: str, item: object, _context: object) -> str | Literal[False]:
    """A migration must not depend on code that may change after it."""
    return "sa.DateTime(timezone=True)" if isinstance(item, UtcDateTime) else False


def include_name(name: str | None, _kind: str, _parents: object) -> bool:
    return name not in UNDESCRIBED[context.get_context().dialect.name]


def include_object(own: SchemaItem, _name: object, _kind: str, *_others: object) -> bool:
    return own.info.get("differs_on") != context.get_context().dialect.name


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=ALL_METADATA,
    # SQLite alters a table by copying it.
    render_as_batch=True,
    render_item=render_item,
    include_name=include_name,
    include_object=include_object,
)
with context.begin_transaction():
    context.run_migrations()
