"""How workloads are laid out in SQL. What is searched by has a column; the rest is JSON."""

from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError

from graphql_api.backends.sql import UtcDateTime, new_metadata
from graphql_api.workloads.model import Attempt, Status, Workload
from graphql_api.workloads.spec import IdempotencyKey, WorkloadSpec

T = TypeVar("T")

# Of the JSON columns. A field with a default can be added without raising it.
FORMAT = 1

metadata = new_metadata()

workloads = sa.Table(
    "workloads",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("serial", sa.BigInteger, nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("owner_id", sa.String, nullable=False),
    sa.Column("group_id", sa.String, nullable=False),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("display_name", sa.String),
    sa.Column("sweep", sa.String, index=True),
    sa.Column("key", sa.String),
    sa.Column("fingerprint", sa.String),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("spec", sa.JSON, nullable=False),
    sa.Column("status", sa.JSON, nullable=False),
    sa.Column("phase", sa.String, nullable=False),
    sa.Column("queue", sa.String),
    sa.Column("attempt", sa.Integer),
    sa.Column("finished_at", UtcDateTime, index=True),
    sa.UniqueConstraint("owner_id", "key"),
    # A row is several kilobytes, so each of these has all that a list is picked and counted by.
    sa.Index("ix_workloads_by_phase", "phase", "serial", "group_id"),
    sa.Index("ix_workloads_by_owner", "owner_id", "phase", "serial", "group_id", "kind", "queue"),
    sa.Index("ix_workloads_by_queue", "queue", "phase", "serial", "group_id"),
    sa.Index(
        "ix_workloads_by_group",
        *("group_id", "phase", "serial", "kind", "owner_id", "created_at", "display_name", "id"),
    ),
)


def _workload_id() -> sa.Column[str]:
    owner = sa.ForeignKey(workloads.c.id, ondelete="CASCADE")
    return sa.Column("workload_id", sa.String, owner, primary_key=True)


attempts = sa.Table(
    "attempts",
    metadata,
    _workload_id(),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("admitted_at", UtcDateTime, nullable=False),
    sa.Column("ended_at", UtcDateTime),
    sa.Column("record", sa.JSON, nullable=False),
)

labels = sa.Table(
    "workload_labels",
    metadata,
    _workload_id(),
    sa.Column("label", sa.String, primary_key=True),
    # The workload's own. A list by label is picked and counted by them.
    sa.Column("serial", sa.BigInteger, nullable=False),
    sa.Column("group_id", sa.String, nullable=False),
    sa.Column("owner_id", sa.String, nullable=False),
    # A trigger of migration 0011 keeps these two up to date.
    sa.Column("phase", sa.String, nullable=False),
    sa.Column("queue", sa.String),
    sa.Index(
        "ix_workload_labels_by_label", "label", "serial", "group_id", "owner_id", "phase", "queue"
    ),
    sa.Index("ix_workload_labels_by_group", "group_id", "serial", "label"),
)

logs = sa.Table(
    "workload_logs",
    metadata,
    _workload_id(),
    sa.Column("pod", sa.String, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("saved_at", UtcDateTime, nullable=False),
)

# Not tied to `workloads`, which are pruned. Times are seconds since 1970, so that SQL can add them.
usage = sa.Table(
    "usage",
    metadata,
    sa.Column("workload_id", sa.String, primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("gpu_model", sa.String, primary_key=True),
    sa.Column("user_id", sa.String, nullable=False),
    sa.Column("user_name", sa.String, nullable=False),
    sa.Column("group_id", sa.String, nullable=False, index=True),
    sa.Column("group_name", sa.String, nullable=False),
    sa.Column("queue", sa.String),
    sa.Column("cores", sa.Double, nullable=False),
    sa.Column("gibibytes", sa.Double, nullable=False),
    sa.Column("gpus", sa.Double, nullable=False),
    sa.Column("began", sa.Double, nullable=False),
    sa.Column("ended", sa.Double, index=True),
)

_SPEC, _STATUS, _ATTEMPT = TypeAdapter(WorkloadSpec), TypeAdapter(Status), TypeAdapter(Attempt)

WITH_LATEST_ATTEMPT = sa.select(workloads, attempts.c.record).outerjoin_from(
    workloads,
    attempts,
    (attempts.c.workload_id == workloads.c.id) & (attempts.c.number == workloads.c.attempt),
)


def fixed_columns(workload: Workload, key: IdempotencyKey | None = None) -> dict[str, Any]:
    return {
        "id": workload.id,
        "format": FORMAT,
        "owner_id": workload.spec.owner.id,
        "group_id": workload.spec.group.id,
        "kind": workload.spec.kind,
        "display_name": workload.spec.display_name,
        "sweep": workload.sweep,
        "key": key and key.key,
        "fingerprint": key and key.fingerprint,
        "created_at": workload.created_at,
        "spec": _encode(_SPEC, workload.spec),
    }


def changing_columns(workload: Workload) -> dict[str, Any]:
    return {
        "status": _encode(_STATUS, workload.status),
        "phase": workload.status.phase,
        "queue": workload.status.queue,
        "attempt": workload.attempt.number if workload.attempt else None,
        "finished_at": workload.status.finished_at,
    }


def label_columns(workload: Workload, label: str) -> dict[str, Any]:
    return {
        "workload_id": workload.id,
        "label": label,
        "serial": workload.serial,
        "group_id": workload.spec.group.id,
        "owner_id": workload.spec.owner.id,
        "phase": workload.status.phase,
        "queue": workload.status.queue,
    }


def attempt_columns(attempt: Attempt) -> dict[str, Any]:
    return {
        "admitted_at": attempt.admitted_at,
        "ended_at": attempt.ended_at,
        "record": _encode(_ATTEMPT, attempt),
    }


def _encode(adapter: TypeAdapter[T], value: T) -> object:
    try:
        return adapter.dump_json(value, ensure_ascii=True)
    except PydanticSerializationError:
        return adapter.dump_python(value, mode="json")  # It has half a surrogate pair.


def decode_spec(row: sa.RowMapping) -> WorkloadSpec:
    return _SPEC.validate_python(row["spec"])


def decode(row: sa.RowMapping, spec: WorkloadSpec | None = None) -> Workload:
    return Workload(
        id=row["id"],
        spec=spec or decode_spec(row),
        created_at=row["created_at"],
        sweep=row["sweep"],
        status=_STATUS.validate_python(row["status"]),
        attempt=_ATTEMPT.validate_python(row["record"]) if row["record"] else None,
        serial=row["serial"],
        revision=row["revision"],
    )
