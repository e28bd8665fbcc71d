"""Whom an SSH user name stands for, and when a login loses its right."""

import pytest

from graphql_api.identity.directory import Directory
from graphql_api.identity.model import User
from graphql_api.uai.login_rules import lost_right, readings
from graphql_api.workloads.spec import Use
from tests.builders import job, realm


@pytest.mark.parametrize(
    ("login", "expected"),
    [
        ("alice", [("alice", None)]),
        ("ALICE+Vision", [("alice", "Vision")]),
        ("alice+c++", [("alice", "c++")]),
        ("alice+", [("alice", "")]),
        ("J.Doe", [("j.doe", None)]),
        ("Bob", [("Bob", None)]),
        ("alice+lab", [("alice+lab", None), ("alice", "lab")]),
        ("alice+lab+nlp", [("alice+lab", "nlp"), ("alice", "lab+nlp")]),
        ("+alice", []),
        ("", []),
        ("alice" + "+" * 600, []),
    ],
)
def test_the_readings_of_a_name(login, expected):
    directory = Directory("everyone")
    for name in ("alice", "alice+lab", "j.doe", "Bob", "bob"):
        directory.put_user(User(f"id of {name}", name), (), is_admin=False)
    assert [(user.username, group) for user, group in readings(login, directory)] == expected


def test_a_grant_is_not_lost_half_way_through_a_change_but_a_user_is():
    spec = job(uses=(Use("UAI class", "lab", "uai:lab", True, subject="UAIClass/lab"),))
    directory = realm(spec)
    assert "no longer granted" in lost_right(spec, directory, {"UAIClass/other"})
    assert lost_right(spec, directory, {"UAIClass/lab"}) is None
    directory.drop_user(spec.owner.id)
    assert "disabled or deleted" in lost_right(spec, directory, spec.subjects)
