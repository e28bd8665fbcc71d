from dataclasses import replace

from graphql_api.identity.model import Group
from graphql_api.quota.accounts import Level
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.rights import applicant_for
from graphql_api.workloads.spec import Use
from tests.builders import applicant, cases, example_tree, job, realm

TREE = example_tree()
IMAGE = Use("image", "base", "img:base")
DATASET = Use("dataset", "d", "ds:d", required=False)


@cases(
    "namespace, group, leaf, complaint",
    {
        "the namespace gives the leaf": ("video", {}, "root-algorithm-video", None),
        "a queue wins over it": ("video", {"queue": "root-devops"}, "root-devops", None),
        "a namespace outside the tree has none": ("lab", {}, None, 'namespace "lab"'),
        "an inner node is no queue": ("video", {"queue": "root"}, None, 'queue "root"'),
        "a lost queue does not fall back": ("video", {"queue": "old"}, None, 'queue "old"'),
        "a malformed quota is not unlimited": (
            "devops",
            {"problem": "x"},
            "root-devops",
            "malformed",
        ),
    },
)
def test_the_leaf_that_is_charged(namespace, group, leaf, complaint):
    found = applicant(job(group=namespace), TREE, **group)
    assert found.leaf == leaf
    assert complaint in found.unaccountable if complaint else found.unaccountable is None


def test_without_a_tree_only_the_user_and_the_group_have_limits():
    found = applicant(job(), queue="root-devops")
    assert [account.scope.level for account in found.accounts] == [Level.USER, Level.GROUP]
    assert (found.leaf, found.unaccountable) == (None, None)


@cases(
    "user, groups, complaint",
    {
        "the user is disabled": ({"enabled": False}, ["id-video"], "disabled or deleted"),
        "another user has taken the name": ({"id": "new"}, ["id-video"], "disabled or deleted"),
        "the user has left the group": ({}, [], "not a member"),
    },
)
def test_rights_are_checked_afresh(user, groups, complaint):
    directory = realm(spec := job())
    changed = replace(directory.users["id-ada"], **user)
    directory.drop_user("id-ada")
    directory.put_user(changed, groups, is_admin=True)
    assert complaint in applicant_for(Applicant(spec=spec), directory, TREE).lost_right


@cases(
    "use, holder, held, refused",
    {
        "the group's own grant counts": (IMAGE, "video", True, False),
        "a global grant counts": (IMAGE, "everyone", True, False),
        "another group's does not": (IMAGE, "other", False, True),
        "a dataset is merely left out": (DATASET, "other", False, False),
        "unless it may be lent": (replace(DATASET, through_any_group=True), "other", True, False),
    },
)
def test_grants(use, holder, held, refused):
    spec = job(uses=(use,))
    directory = realm(spec, Group(f"id-{holder}", holder, roles=frozenset([use.role])))
    found = applicant_for(Applicant(spec=spec), directory, TREE)
    assert (use.role in found.roles, bool(found.lost_right)) == (held, refused)
