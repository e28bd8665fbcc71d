from copy import deepcopy

import pytest

from graphql_api.base.errors import BadInput, NotFound
from graphql_api.quota.edits import adding, moved_leaves, removing, updating
from tests.builders import GPU, branch, cases, tree

ROOT = branch("r", branch("X", branch("a", max={GPU: 2}), branch("b")), branch("y", branch("c")))
TREE = tree(ROOT)


def edited(edit):
    root = deepcopy(ROOT)
    result = tree(edit(root, TREE))
    assert root == ROOT
    return result


@cases(
    "edit, leaves, moves",
    {
        "a leaf is added": (adding("r-y", branch("d")), "x-a x-b y-c y-d", {}),
        "a leaf is removed": (removing("r-x-b"), "x-a y-c", {}),
        "the last child leaves a leaf": (removing("r-y-c"), "x-a x-b y", {}),
        "a leaf moves": (updating("r-x-a", {}, "r-y"), "x-b y-c y-a", {"r-x-a": "r-y-a"}),
        "to where it is": (updating("r-x-a", {}, "r-x"), "x-a x-b y-c", {}),
        "a leaf is renamed": (
            updating("r-x-a", {"name": "z"}, None),
            "x-z x-b y-c",
            {"r-x-a": "r-x-z"},
        ),
        "a branch takes its leaves along": (
            updating("r-y", {"name": "z"}, "r-x"),
            "x-a x-b x-z-c",
            {"r-y-c": "r-x-z-c"},
        ),
    },
)
def test_an_edit_and_the_leaves_that_it_moves(edit, leaves, moves):
    new = edited(edit)
    assert [id_.removeprefix("r-") for id_ in new.nodes if new.is_leaf(id_)] == leaves.split()
    assert moved_leaves(TREE, new) == moves


def test_an_omitted_field_stays_and_null_clears_it():
    kept = edited(updating("r-x-a", {"min": {GPU: 1}}, None)).nodes["r-x-a"]
    cleared = edited(updating("r-x-a", {"max": None}, None)).nodes["r-x-a"]
    assert (kept.min, kept.max, cleared.max) == ({GPU: 1}, {GPU: 2}, {})


def test_a_leaf_with_a_new_name_and_new_namespaces_is_known_only_if_that_is_said():
    new = edited(updating("r-x-a", {"name": "z", "namespaces": ["other"]}, None))
    assert moved_leaves(TREE, new) == {}
    assert moved_leaves(TREE, new, {"r-x-a": "z"}) == {"r-x-a": "r-x-z"}


@cases(
    "edit, error, complaint",
    {
        "an unknown node": (removing("r-z"), NotFound, "r-z"),
        "an unknown parent": (updating("r-x-a", {}, "r-z"), NotFound, "r-z"),
        "the root stays": (removing("r"), BadInput, "is the root"),
        "so does a parent": (removing("r-x"), BadInput, "has children"),
        "no node goes below itself": (updating("r-x", {}, "r-x-a"), BadInput, "below it"),
        "nor does the root": (updating("r", {}, "r-x"), BadInput, "below it"),
        "namespaces stay in leaves": (adding("r-x-a", branch("d")), BadInput, "only a leaf"),
        "names stay unique": (adding("r-y", branch("a")), BadInput, "used twice"),
        "node and resource are named": (
            updating("r-x-a", {"min": {GPU: 3}}, None),
            BadInput,
            f'"a".min.*{GPU}',
        ),
    },
)
def test_a_refused_edit(edit, error, complaint):
    with pytest.raises(error, match=complaint):
        edited(edit)
