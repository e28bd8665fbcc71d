"""Whom an SSH user name stands for."""

import pytest

from graphql_api.identity.directory import Directory
from graphql_api.identity.model import User
from graphql_api.uai.login_rules import readings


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
