"""What a node's attributes and overrides mean."""

import re
from datetime import timedelta

import pytest

from graphql_api.base.errors import BadInput
from graphql_api.definitions.reader import Malformed
from graphql_api.quota.trees import QUOTA_TREES
from graphql_api.quota.written import LEND_LIMIT, POLICY, PREEMPTIBLE, Policy
from tests.builders import GPU, NOW, branch, cases, tree

DAY = timedelta(days=1)
WEEK = {"from": "2030-01-02T00:00:00Z", "until": "2030-01-09T00:00:00Z"}


def test_children_inherit_all_attributes_but_the_lend_limit():
    attributes = {POLICY: "FIFO", PREEMPTIBLE: "false", LEND_LIMIT: f'{{"{GPU}": 1}}'}
    teams = branch("a", min={GPU: 4}), branch("b", attributes={POLICY: "Round"})
    built = tree(
        branch("r", branch("x", *teams, min={GPU: 4}, attributes=attributes), max={GPU: 8})
    )
    x, a, b = (built.nodes[id_] for id_ in ("r-x", "r-x-a", "r-x-b"))
    assert (a.rules.policy, b.rules.policy) == (Policy.BLOCK, Policy.PRIORITY)
    assert (b.rules.is_preemptible, x.unlent, a.unlent) == (False, {GPU: 3}, {})
    assert not built.warnings


@cases(
    "attributes, warning",
    {
        "an unknown attribute": ({"resourceflavors": "a"}, '"resourceflavors" of r-a has no'),
        "a policy that only ACK has": ({POLICY: "Intelligent"}, f'"{POLICY}" of r-a has no'),
        "a lend limit with no max above": ({LEND_LIMIT: '{"cpu": 1}'}, "no effect on cpu"),
    },
)
def test_what_has_no_effect_gets_a_warning(attributes, warning):
    (found,) = tree(branch("r", branch("a", min={"cpu": 2}, attributes=attributes))).warnings
    assert warning in found


@cases(
    "fields, complaint",
    {
        "a misspelt policy": ({"attributes": {POLICY: "Fiar"}}, "one of Fair, Priority, Block"),
        "a flag that is none": ({"attributes": {PREEMPTIBLE: "maybe"}}, "preemptible"),
        "a lend limit that is no JSON": ({"attributes": {LEND_LIMIT: "2 GPUs"}}, "must be JSON"),
        "or no map": ({"attributes": {LEND_LIMIT: "2"}}, "lendlimit"),
        "or negative": ({"attributes": {LEND_LIMIT: '{"cpu": -1}'}}, "negative"),
        "an override without end": ({"overrides": [{"max": {GPU: 9}}]}, "say when it ends"),
        "or without a time": ({"overrides": [{"until": "Friday"}]}, "must be a time"),
        "or that ends first": ({"overrides": [WEEK | {"until": WEEK["from"]}]}, "must be after"),
        "or raises nothing": ({"overrides": [WEEK]}, "raises nothing"),
        "or a min above the max": ({"overrides": [WEEK | {"min": {GPU: 5}}]}, "max of 4"),
    },
)
def test_what_is_refused_names_its_node(fields, complaint):
    with pytest.raises(BadInput, match=f'node "a".*{complaint}'):
        tree(branch("r", branch("a", max={GPU: 4}, **fields)))


@pytest.mark.parametrize("until", ["Friday", "2030-01-09T00:00:00", "9999-01-01T00:00:00Z", 5])
def test_a_bad_time_has_the_path_by_which_apply_finds_its_line(until):
    with pytest.raises(Malformed) as refusal:
        tree(branch("r", overrides=[{"until": until, "max": {GPU: 9}}]))
    assert refusal.value.path == ("spec", "root", "overrides", 0, "until")


def with_override(**limits):
    raised = branch("a", min={GPU: 2}, max={GPU: 4}, overrides=[WEEK | limits])
    return tree(branch("r", raised, branch("b", min={GPU: 6}), max={GPU: 8}))


@cases(
    "limits, day, guarantees, ceiling",
    {
        "not before it begins": ({"max": {GPU: 6}}, 0, [2, 6], 4),
        "from its first moment": ({"max": {GPU: 6}}, 1, [2, 6], 6),
        "and not at its last": ({"max": {GPU: 6}}, 8, [2, 6], 4),
        "it lowers nothing": ({"min": {GPU: 1}, "max": {GPU: 3}}, 1, [2, 6], 4),
        "ancestors still apply": ({"max": {GPU: 12}}, 1, [2, 6], 8),
        "a raised min is served first": ({"min": {GPU: 4}}, 1, [4, 4], 4),
    },
)
def test_an_override(limits, day, guarantees, ceiling):
    nodes = with_override(**limits).at(NOW + day * DAY).nodes
    assert [nodes[id_].guarantee[GPU] for id_ in ("r-a", "r-b")] == guarantees
    assert nodes["r-a"].ceiling[GPU] == ceiling


@cases("least, warnings", {"within the parent's": (8, 0), "beyond it": (12, 1)})
def test_a_raised_min_that_cannot_be_guaranteed_is_warned_of_in_advance(least, warnings):
    raised = branch("a", min={GPU: 2}, overrides=[WEEK | {"min": {GPU: least}}])
    found = tree(branch("r", branch("x", raised, min={GPU: 8}))).at(NOW).warnings
    words = f"raise the min of r-x-a to 12 {GPU}, but its ancestors then leave it only 8"
    assert [words in each for each in found] == [True] * warnings


def test_apply_warns_of_overrides_too():
    lasting = {"until": "2999-01-01T00:00:00Z", "max": {GPU: 12}}
    written = tree(branch("r", branch("a", max={GPU: 4}, overrides=[lasting]), max={GPU: 8}))
    [warning] = QUOTA_TREES.warnings(written)
    assert "allows only 8" in warning


def test_a_tree_knows_what_is_to_come():
    written = with_override(max={GPU: 6})
    changes = [written.next_change(NOW + day * DAY) for day in (0, 1, 8)]
    assert changes == [NOW + DAY, NOW + 8 * DAY, None]
    assert [each.nodes["r-a"].max[GPU] for each in written.at(NOW).later] == [6, 4]
    assert written.at(NOW) != with_override(max={GPU: 7}).at(NOW)


@cases(
    "of_root, day, warnings",
    {
        "before it begins": ([], 0, ["will raise the max of r-a to 12 .* r then allows only 8"]),
        "while it lasts": ([], 1, ["r-a has a max of 12 .* allows only 8"]),
        "not afterwards": ([], 8, []),
        "not if the ancestor is raised too": ([WEEK], 0, []),
        "unless that ends first": ([{"until": WEEK["from"]}], 0, ["r then allows only 8"]),
    },
)
def test_an_override_that_an_ancestor_caps_gets_a_warning(of_root, day, warnings):
    raised = branch("a", max={GPU: 4}, overrides=[WEEK | {"max": {GPU: 12}}])
    overrides = [each | {"max": {GPU: 12}} for each in of_root]
    found = tree(branch("r", raised, max={GPU: 8}, overrides=overrides)).at(NOW + day * DAY)
    assert all(re.search(*pair) for pair in zip(warnings, found.warnings, strict=True))
