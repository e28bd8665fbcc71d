"""How long a failed change keeps its locks."""

from dataclasses import dataclass

import pytest
import sqlalchemy as sa

from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.errors import Conflict, Unavailable
from graphql_api.changes import journal
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.codec import PlanCodec
from graphql_api.changes.model import MOORAGE, Change, Commit, Plan, Reversible
from graphql_api.changes.runner import Changes

LEASE_SECONDS = 600
CHANGE = Change(MOORAGE, "create", ("Thing/one",))


@dataclass(frozen=True)
class FailsToUndo(Reversible):
    in_doubt: bool

    async def apply(self, context):
        pass

    async def undo(self, context):
        raise Unavailable("The store", "it failed", in_doubt=self.in_doubt)


@dataclass(frozen=True)
class Refused(Commit):
    async def apply(self, context):
        raise Conflict("taken")

    async def landed(self, context):
        return False


@pytest.fixture
async def database(tmp_path):
    database = Database(f"sqlite+aiosqlite:///{tmp_path / 'journal.db'}")
    await migrate(database)
    yield database
    await database.close()


@pytest.fixture
def changes(database):
    log = journal.Journal(database, LEASE_SECONDS)
    codec = PlanCodec([FailsToUndo, Refused])
    return Changes(
        journal=log,
        codec=codec,
        catch_up=CatchUp(log, []),
        kube=None,
        keycloak=None,
        database=database,
    )


@pytest.mark.parametrize("in_doubt", [True, False])
async def test_an_undo_that_may_still_land_is_waited_out(database, changes, in_doubt):
    async def plan():
        return Plan(prepare=(FailsToUndo(in_doubt),), commit=Refused())

    with pytest.raises(Conflict):
        await changes.run(CHANGE, plan)
    row = await database.row(sa.select((journal.changes.c.expires - database.clock).label("left")))
    assert (row["left"] > LEASE_SECONDS / 2) is in_doubt


async def test_a_lost_answer_to_a_dry_run_keeps_no_lock(database, changes):
    async def plan():
        raise Unavailable("The store", "it did not answer", in_doubt=True)

    with pytest.raises(Unavailable):
        await changes.run(CHANGE, plan)
    assert await database.rows(sa.select(journal.locks)) == []
