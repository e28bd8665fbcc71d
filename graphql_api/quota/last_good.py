"""Keeps the last good tree in SQL, so that it stays in force across a restart."""

import sqlalchemy as sa

from graphql_api.backends.sql import Database, new_metadata
from graphql_api.base.documents import Document
from graphql_api.quota.trees import Trees

metadata = new_metadata()

# One row, which the migration inserts.
last_good_tree = sa.Table(
    "last_good_tree",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("manifest", sa.JSON(none_as_null=True)),
)


class LastGoodTree:
    def __init__(self, trees: Trees, database: Database) -> None:
        self._trees = trees
        self._database = database
        self._saved: Document | None = None

    async def recall(self) -> None:
        """Call before the tree is first read, so that a malformed one is never without it."""
        row = await self._database.row(sa.select(last_good_tree.c.manifest))
        if row and row["manifest"]:
            self._trees.fall_back_on(row["manifest"])

    async def reconcile(self) -> None:
        """Every replica saves what it sees, since the leader may be the one that is down."""
        if self._trees.is_unknown:
            await self.recall()
        elif (good := self._trees.sound_manifest) and good != self._saved:
            await self._database.write(last_good_tree.update().values(manifest=good))
            self._saved = good
