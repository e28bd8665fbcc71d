"""The migrations build exactly the tables that the code describes."""

import asyncio
import contextlib
import hashlib
import sqlite3
from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic import command

from graphql_api.backends.migrate import alembic_config, migrate
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput
from graphql_api.base.names import new_id
from graphql_api.changes.journal import Journal
from graphql_api.changes.spans import UNDESCRIBED, queue, spans
from graphql_api.changes.text_index import TextIndex
from graphql_api.identity.api_tokens import ApiTokens, api_tokens
from graphql_api.workloads import store, tables
from tests.builders import job, queued
from tests.support.audit_log import answers, scanned_answers, write_changes
from tests.support.history import write_history


def text_index_is_there(connection):
    """The comparison with the models passes over these names, so none may be a stray one."""
    inspector, names = sa.inspect(connection), UNDESCRIBED[connection.dialect.name]
    found = names.intersection(inspector.get_table_names())
    assert found in (names, set())
    return bool(found)


async def test_replicas_that_start_at_once_migrate_to_the_models(empty_database):
    databases = [Database(empty_database) for _ in range(3)]
    try:
        await asyncio.gather(*map(migrate, databases))
        async with databases[0].transaction() as connection:
            # Raises if Alembic would draft any further step.
            await connection.run_sync(lambda plain: command.check(alembic_config(plain)))
            assert await connection.run_sync(text_index_is_there)
            assert (await connection.execute(sa.text("SELECT count(*) FROM leadership"))).one() == (
                1,
            )
    finally:
        await asyncio.gather(*(database.close() for database in databases))


@contextlib.asynccontextmanager
async def at_revision(url, revision):
    database = Database(url)
    try:
        async with database.transaction() as connection:
            await connection.run_sync(
                lambda plain: command.upgrade(alembic_config(plain), revision)
            )
        yield database
    finally:
        await database.close()


async def test_usage_and_ends_are_filled_in_as_the_code_writes_them(empty_database, tmp_path):
    async def contents(database, table):
        return await database.rows(sa.select(table).order_by(*table.primary_key))

    async with (
        at_revision(f"sqlite+aiosqlite:///{tmp_path / 'model.db'}", "head") as model,
        at_revision(empty_database, "0001") as old,
    ):
        await write_history(model)
        for table in (tables.workloads, tables.attempts):
            for row in await contents(model, table):
                values = {name: value for name, value in row.items() if name != "finished_at"}
                await old.write(table.insert().values(values))
        await migrate(old)
        assert len(await contents(old, tables.usage)) == 5
        for table in (tables.usage, tables.workloads, tables.attempts):
            assert await contents(old, table) == await contents(model, table)


async def test_labels_get_what_their_lists_go_by(empty_database):
    async def launch_as_before(database, serial, known=(), **parties):
        workload = replace(queued(job(**parties)), id=f"job-{serial}", serial=serial)
        row = tables.fixed_columns(workload) | tables.changing_columns(workload)
        await database.write(tables.workloads.insert().values(**row, serial=serial, revision=1))
        rows = [tables.label_columns(workload, label) for label in "ab"]
        for each in rows:
            values = {name: each[name] for name in ("workload_id", "label", *known)}
            await database.write(tables.labels.insert().values(values))
        return rows

    labels = sa.select(tables.labels).order_by(*tables.labels.primary_key)
    async with at_revision(empty_database, "0006") as database:
        expected = await launch_as_before(database, 1)
        expected += await launch_as_before(database, 2, user="bob", group="text")
        await migrate(database)
        if not database.is_sqlite:  # An old replica still serves.
            expected += await launch_as_before(database, 3, user="eve")
            expected += await launch_as_before(database, 4, ("serial", "group_id", "owner_id"))
        assert await database.rows(labels) == expected
        for change in ({"phase": "RUNNING"}, {"queue": "root-b"}, {"queue": None}):
            await database.write(tables.workloads.update().filter_by(id="job-1").values(change))
            expected[:2] = (row | change for row in expected[:2])
            assert await database.rows(labels) == expected
        await database.write(tables.workloads.delete())
        assert await database.rows(labels) == []


async def test_a_pruning_by_an_older_replica_is_counted(empty_database):
    async with at_revision(empty_database, "0011") as database:
        async with database.transaction() as connection:
            await store.insert(connection, [workload := queued(job())])
        await migrate(database)
        assert await store.current_marks(database) == (1, 0, workload.id)
        assert await database.write(tables.workloads.delete()) == 1
        assert await store.current_marks(database) == (1, 1, None)


async def test_a_token_from_before_ssh_logins_still_works(empty_database):
    now, secret = utc_now(), "moorage_old"
    row = {"id": "t", "owner_id": "alice", "name": "ci", "scopes": ["READ"], "created_at": now}
    row |= {"hash": hashlib.sha256(secret.encode()).hexdigest(), "expires_at": now + timedelta(1)}
    async with at_revision(empty_database, "0003") as database:
        await database.write(api_tokens.insert().values(row))
        await migrate(database)
        credential = await ApiTokens(database).verify(secret)
        assert (credential.user_id, credential.scopes) == ("alice", {"READ"})


async def test_a_database_of_a_newer_version_is_left_alone(empty_database):
    async with at_revision(empty_database, "0001") as database:
        await database.write(sa.text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(BadInput, match=r"^MOORAGE_DATABASE_URL: a newer Moorage .* 9999"):
            await migrate(database)


async def test_the_audit_logs_index_finds_what_a_scan_does(empty_database):
    async with at_revision(empty_database, "0007") as database:
        await write_changes(database, range(60))
    async with at_revision(empty_database, "0012") as database:
        await write_changes(database, range(60, 100))
        scanned = await scanned_answers(database)
        assert [len(scanned[text]) for text in ("job-17", "ЮЛИ", "%%%")] == [1, 6, 0]

    async with at_revision(empty_database, "head") as database:
        assert await answers(database) == scanned
        await TextIndex(database).catch_up()
        assert len(await database.rows(spans.select())) == 3
        assert await answers(database) == scanned

        assert await Journal(database, 1).prune(utc_now(), 40) == 40
        await write_changes(database, range(100, 130))
        await TextIndex(database).catch_up()
        assert await answers(database) == await scanned_answers(database) != scanned


async def test_the_audit_log_is_searched_without_any_extension(empty_database, caplog):
    def refuse_virtual_tables(action, *_names):
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_CREATE_VTABLE else sqlite3.SQLITE_OK

    def upgrade_with_few_rights(connection):
        if connection.dialect.name == "sqlite":
            connection.connection.set_authorizer(refuse_virtual_tables)
        else:
            role = f"plain_{new_id()}"
            connection.exec_driver_sql(f"CREATE ROLE {role}")
            connection.exec_driver_sql(f"GRANT CREATE ON SCHEMA public TO {role}")
            connection.exec_driver_sql(f"SET LOCAL ROLE {role}")
        command.upgrade(alembic_config(connection), "head")
        command.check(alembic_config(connection))
        # PostgreSQL's needs no extension.
        assert text_index_is_there(connection) == (connection.dialect.name != "sqlite")

    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback((database := Database(empty_database)).close)
        async with database.transaction() as connection:
            await connection.run_sync(upgrade_with_few_rights)
        assert ("will be searched without an index" in caplog.text) == database.is_sqlite
        await write_changes(database, range(40))
        await TextIndex(database).catch_up()
        assert await database.rows(queue.select()) == []
        assert len((await answers(database))["job-17"]) == 1
        assert await Journal(database, 1).prune(utc_now(), 100) == 40
