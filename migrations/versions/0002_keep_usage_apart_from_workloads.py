"""Keep usage apart from workloads."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BATCH = 1000

workloads = sa.table(
    "workloads",
    sa.column("id"),
    sa.column("spec", sa.JSON),
    sa.column("status", sa.JSON),
    sa.column("finished_at", sa.DateTime(timezone=True)),
)
attempts = sa.table("attempts", sa.column("workload_id"), sa.column("record", sa.JSON))


def upgrade() -> None:
    usage = op.create_table(
        "usage",
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("attempt", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("gpu_model", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("user_name", sa.String(), nullable=False),
        sa.Column("group_id", sa.String(), nullable=False),
        sa.Column("group_name", sa.String(), nullable=False),
        sa.Column("queue", sa.String(), nullable=True),
        sa.Column("cores", sa.Double(), nullable=False),
        sa.Column("gibibytes", sa.Double(), nullable=False),
        sa.Column("gpus", sa.Double(), nullable=False),
        sa.Column("began", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("workload_id", "attempt", "gpu_model", name=op.f("pk_usage")),
    )
    with op.batch_alter_table("usage", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_usage_ended"), ["ended"], unique=False)
        batch_op.create_index(batch_op.f("ix_usage_group_id"), ["group_id"], unique=False)

    with op.batch_alter_table("workloads", schema=None) as batch_op:
        batch_op.add_column(sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True))
        batch_op.create_index(batch_op.f("ix_workloads_finished_at"), ["finished_at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_workloads_owner_id_phase"), ["owner_id", "phase"], unique=False
        )

    _fill_in(op.get_bind(), usage)


def _fill_in(connection: sa.Connection, usage: sa.Table) -> None:
    after = ""
    page = sa.select(workloads).order_by(workloads.c.id).limit(_BATCH)
    while batch := {row.id: row for row in connection.execute(page.where(workloads.c.id > after))}:
        *_, after = batch
        ends = [
            {"which": row.id, "finished_at": datetime.fromisoformat(end).astimezone(UTC)}
            for row in batch.values()
            if (end := row.status.get("finished_at"))
        ]
        if ends:
            connection.execute(
                workloads.update().where(workloads.c.id == sa.bindparam("which")), ends
            )
        tried = connection.execute(sa.select(attempts).where(attempts.c.workload_id.in_(batch)))
        rows = [row for id_, record in tried for row in _usage(id_, batch[id_].spec, record)]
        if rows:
            connection.execute(usage.insert(), rows)


def _usage(workload_id: str, spec: Any, attempt: Any) -> Iterator[dict[str, Any]]:
    demands = {each["name"]: each["demand"] for each in spec["pod_sets"]}
    by_model: dict[str, Counter[str]] = defaultdict(Counter)
    for placement in (pod["placement"] for pod in attempt["pods"]):
        demand, card = demands[placement["pod_set"]], placement["spot"]["card"] or {}
        gpus = demand["gpus"]["count"] if demand["gpus"] else 0
        by_model[card.get("model_class") or ""].update({**demand["requests"], "GPUs": gpus})
    ended = attempt["ended_at"]
    for model, amounts in by_model.items():
        yield {
            "workload_id": workload_id,
            "attempt": attempt["number"],
            "gpu_model": model,
            "user_id": spec["owner"]["id"],
            "user_name": spec["owner"]["name"],
            "group_id": spec["group"]["id"],
            "group_name": spec["group"]["name"],
            "queue": attempt["queue"],
            "cores": amounts["cpu"] / 1000,
            "gibibytes": amounts["memory"] / 2**30,
            "gpus": amounts["GPUs"],
            "began": datetime.fromisoformat(attempt["admitted_at"]).timestamp(),
            "ended": ended and datetime.fromisoformat(ended).timestamp(),
        }
