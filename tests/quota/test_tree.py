import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import GIB
from tests.builders import GPU, branch, cases, example_tree, seeded, tree


def chain(length):
    root = branch("leaf")
    for index in range(length):
        root = branch(f"n{index}", root)
    return root


def test_namespaces_lead_to_leaves_that_are_named_by_their_path():
    example = example_tree()
    path = example.path_from(example.leaves_by_namespace["text2"])
    assert [node.id for node in path] == ["root-algorithm-text", "root-algorithm", "root"]
    assert example.is_leaf("root-devops")
    assert not any(map(example.is_leaf, ("root-algorithm", "devops", None)))


@cases(
    "node_id, cpu, memory, gpus",
    {
        "text shrinks": ("root-algorithm-text", 38461, 14_913_080_888, 8),
        "video shrinks": ("root-algorithm-video", 11538, 11_930_464_711, 2),
        "their parent does not": ("root-algorithm", 50_000, 25 * GIB, 10),
        "nor does a cousin": ("root-infrastructure-test", 30_000, 15 * GIB, 2),
    },
)
def test_effective_mins(node_id, cpu, memory, gpus):
    assert example_tree().nodes[node_id].guarantee == {"cpu": cpu, "memory": memory, GPU: gpus}


def test_each_overpromised_resource_gets_one_warning():
    cpu, memory = example_tree().warnings
    assert "root-algorithm are guaranteed 52 cpu" in cpu
    assert "root-algorithm are guaranteed 27Gi memory" in memory


@cases(
    "root, share",
    {
        "a generous min is not handed out": ({"min": {GPU: 20}}, 6),
        "a root without a min has its max": ({"max": {GPU: 9}}, 4),
        "a root with neither covers its children": ({}, 6),
        "a min of zero is meant": ({"min": {GPU: 0}}, 0),
    },
)
def test_what_the_root_can_guarantee(root, share):
    built = tree(branch("r", branch("a", min={GPU: 6}), branch("b", min={GPU: 6}), **root))
    assert built.nodes["r-a"].guarantee == {GPU: share}


def test_a_max_above_an_ancestors_is_capped_with_a_warning():
    leaf = branch("b", max={GPU: 9, "kube-queue/max-jobs": 10**10})
    built = tree(branch("r", branch("A", leaf), max={GPU: 4, "cpu": 1}))
    assert built.nodes["r-a-b"].ceiling == {GPU: 4, "cpu": 1000, "kube-queue/max-jobs": 10**10}
    assert any(f"r-a-b has a max of 9 {GPU}" in warning for warning in built.warnings)


def test_a_root_whose_min_is_not_its_max_gets_a_warning():
    (warning,) = tree(branch("r", min={"cpu": 1}, max={"cpu": 2})).warnings
    assert "root's min of cpu" in warning


@cases(
    "root, complaint",
    {
        "there is a root": (None, "spec.root: is missing"),
        "a node has a name": (branch("r", {}), r"children\[0\].name: is missing"),
        "only leaves hold namespaces": (branch("r", branch("a"), namespaces=["x"]), "only a leaf"),
        "a namespace appears once": (
            branch("r", branch("a"), branch("b", namespaces=["a"])),
            "already in r-a",
        ),
        "a namespace is a DNS label": (branch("r", namespaces=["A_b"]), "not valid"),
        "names are unique": (branch("r", branch("a", branch("r"))), "used twice"),
        "paths are unique": (
            branch("r", branch("a-b", branch("c")), branch("a", branch("b-c"))),
            '"r-a-b-c"',
        ),
        "paths fit a name": (chain(80), "more than 253"),
        "depth cannot exhaust the stack": (chain(2000), "levels"),
        "min is at most max": (branch("r", min={"cpu": 2}, max={"cpu": 1}), '"r".min.cpu'),
        "nothing is negative": (branch("r", max={"cpu": -1}), "negative"),
        "a misspelt max is not unlimited": (branch("r", maks={"cpu": 1}), "maks: is not known"),
    },
)
def test_broken_rules(root, complaint):
    with pytest.raises(BadInput, match=complaint):
        tree(root)


@st.composite
def branches(draw, name="r"):
    least, most = sorted(draw(st.tuples(st.integers(0, 20), st.integers(0, 20))))
    limits = draw(st.sampled_from([("min", "max"), ("min",), ("max",), ()]))
    width = draw(st.integers(0, 3)) if len(name) < 3 else 0
    children = [draw(branches(f"{name}{index}")) for index in range(width)]
    return branch(name, *children, **{k: {GPU: least if k == "min" else most} for k in limits})


@seeded()
@given(branches())
def test_effective_values_obey_the_rules_that_the_written_ones_may_break(root):
    built = tree(root)
    for node in built.nodes.values():
        children = [each for each in built.nodes.values() if each.parent_id == node.id]
        maxes = [each.max[GPU] for each in built.path_from(node.id) if each.max]
        assert node.ceiling.get(GPU) == min(maxes, default=None)
        promised = sum(child.guarantee.get(GPU, 0) for child in children)
        assert promised <= node.guarantee.get(GPU, 0) <= node.ceiling.get(GPU, 1000)
        assert all(child.guarantee.get(GPU, 0) <= child.min.get(GPU, 0) for child in children)
