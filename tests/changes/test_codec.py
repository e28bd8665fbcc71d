"""What the journal keeps of a plan."""

import json

import pytest

from graphql_api.app.management import STEPS
from graphql_api.backends.resources import SECRETS
from graphql_api.changes.codec import PlanCodec
from graphql_api.changes.model import Plan
from graphql_api.changes.object_steps import CreateObject, PatchObject
from graphql_api.identity.group_steps import CreateGroup, SetGroupAttributes
from graphql_api.identity.system import UpdateRealm
from graphql_api.identity.user_steps import SetAdmin, SetPassword, SetUserVariables

ATTRIBUTES = {"open": ["public"], "predefinedEnvs": ["hunter2"]}


@pytest.mark.parametrize(
    "step",
    [
        CreateObject(SECRETS, {"type": "public"}, {"data": "hunter2"}),
        PatchObject(SECRETS, "hub", "public", {}, {"data": "hunter2"}),
        CreateGroup.keeping_secret("team", ATTRIBUTES, ["predefinedEnvs"]),
        SetGroupAttributes.keeping_secret("id", ATTRIBUTES, ["predefinedEnvs"]),
        SetUserVariables.of("id", {"attributes": ATTRIBUTES}),
        SetAdmin("public", True, "hunter2"),
        SetPassword("public", False, "hunter2"),
        UpdateRealm({}, {"host": "public"}, "hunter2"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_is_journalled_and_read_back_without_its_secret(step):
    codec = PlanCodec(STEPS)
    journalled = codec.encode(Plan(commit=step))

    assert "public" in json.dumps(journalled)
    assert "hunter2" not in json.dumps(journalled) + repr(step)
    assert codec.encode(codec.decode(journalled)) == journalled
