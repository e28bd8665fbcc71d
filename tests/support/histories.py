"""Stored workloads of every sort, and a caller to list them."""

from dataclasses import replace
from datetime import timedelta

from graphql_api.identity.caller import Caller, Credential
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from graphql_api.pipelines.requests import SCHEDULED_BY
from graphql_api.workloads import service, store
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Phase, Status, Workload
from graphql_api.workloads.spec import WorkloadKind
from tests.builders import NOW, job

NAMES = (
    None,
    "",
    "alpha",
    "Alpha",
    "Zeta",
    "50%_off",
    "ЖЮЛИ",
    "жюли",
    "İzmir",
    "é",
    "🚀",
    "\u212a",
)
LABELS = (
    (),
    ("x",),
    (SCHEDULED_BY + "b", "x"),
    (SCHEDULED_BY + "a",),
    (SCHEDULED_BY + "z", SCHEDULED_BY + "a"),
    (SCHEDULED_BY.upper(),),
)


def member():
    """Names sort unlike ids, and the user `gone` has been deleted."""
    directory = Directory("everyone")
    directory.put_groups([Group("id-video", "a"), Group("id-text", "b"), Group("id-others", "c")])
    directory.put_user(User("id-ada", "zoe"), ["id-video", "id-text"], is_admin=False)
    directory.put_user(User("id-bob", "bob"), [], is_admin=False)
    return Caller(directory.users["id-ada"], Credential("id-ada"), directory)


def some_workload(number, rng):
    spec = job(
        user=rng.choice(["ada", "bob", "gone"]),
        group=rng.choice(["video", "video", "text", "others"]),
        display_name=NAMES[number % len(NAMES)],
        labels=rng.choice(LABELS),
    )
    return Workload(
        id=f"job-{number}",
        spec=spec if number % 9 else replace(spec, kind=WorkloadKind.NOTEBOOK),
        created_at=NOW + timedelta(seconds=rng.randrange(9)),
        status=Status(phase=rng.choice(list(Phase)), queue=rng.choice(["root-a", "root-b", None])),
        sweep="job-0" if number % 2 else None,
    )


def workloads_in(database):
    stored = store.WorkloadStore(database)
    return service.Workloads(database=database, stored=stored, board=Board(stored), drivers=None)
