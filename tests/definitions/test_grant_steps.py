import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput
from graphql_api.definitions.grants import GrantEdit, grants, revocations, revoke_all
from graphql_api.definitions.store import Roles
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.identity.role_steps import CreateRole, Grant, Revoke
from tests.builders import cases, seeded

READ, WRITE = "ds:d", "ds:rw:d"
ROLES = Roles(READ, WRITE)


def directory(*names):
    built = Directory("everyone")
    built.put_groups(Group(name, name) for name in names)
    return built


@cases(
    "edit, roles, wanted",
    {
        "each group gets one role": (
            GrantEdit({"a": False, "b": True}),
            ROLES,
            {"a": READ, "b": WRITE},
        ),
        "a kind may have no role for writing": (GrantEdit({"a": True}), Roles(READ), {"a": READ}),
        "disconnecting wins": (GrantEdit({"a": True}, ("a",)), ROLES, {"a": None}),
        "a deleted group can be disconnected": (GrantEdit({}, ("gone",)), ROLES, {"gone": None}),
        "global is for reading": (GrantEdit(is_global=True), ROLES, {"everyone": READ}),
        "not global is an edit too": (GrantEdit(is_global=False), ROLES, {"everyone": None}),
        "nothing asked, nothing touched": (GrantEdit(), ROLES, {}),
    },
)
def test_what_an_edit_wants(edit, roles, wanted):
    assert edit.wanted(roles, directory("a", "b", "everyone")) == wanted
    assert bool(edit) == bool(wanted)


@cases(
    "edit, field",
    {
        "an unknown group": (GrantEdit({"x": False}), "groups.connect"),
        "global, without a default group": (GrantEdit(is_global=True), "global"),
    },
)
def test_edits_that_cannot_be_made(edit, field):
    with pytest.raises(BadInput, match=f"^{field}: "):
        edit.wanted(ROLES, directory("a"))


def test_an_upgrade_swaps_the_role_and_creates_it_first():
    holders, wanted = {READ: frozenset("ab")}, {"a": WRITE}
    assert revocations(holders, wanted) == [Revoke(READ, "a")]
    assert grants(holders, wanted) == [CreateRole(WRITE), Grant(WRITE, "a")]


def test_revoking_all_reaches_every_holder():
    steps = revoke_all({READ: frozenset("ab"), WRITE: frozenset("a")})
    assert set(steps) == {Revoke(READ, "a"), Revoke(READ, "b"), Revoke(WRITE, "a")}


groups = st.sampled_from("abc")


@seeded()
@given(
    st.dictionaries(st.sampled_from(ROLES.all), st.frozensets(groups)),
    st.dictionaries(groups, st.sampled_from([READ, WRITE, None])),
)
def test_the_steps_reach_what_is_wanted_and_none_is_idle(holders, wanted):
    # The undo of an idle step would grant or delete what the change never touched.
    held = {role: set(ids) for role, ids in holders.items()}
    for step in (*revocations(holders, wanted), *grants(holders, wanted)):
        if isinstance(step, CreateRole):
            assert step.role not in held
            held[step.role] = set()
        else:
            assert (step.group_id in held[step.role]) == isinstance(step, Revoke)
            held[step.role] ^= {step.group_id}
    for group in "abc":
        before = {role for role, ids in holders.items() if group in ids}
        expected = {wanted[group]} - {None} if group in wanted else before
        assert {role for role, ids in held.items() if group in ids} == expected
