from dataclasses import replace

import pytest

from graphql_api.base.documents import merged
from graphql_api.base.errors import BadInput, Conflict
from graphql_api.pipelines import pond_siting as siting
from graphql_api.pipelines.data_pond import PondRun, data_pond_manifest, decode_data_pond, revision
from graphql_api.pipelines.model import Pond, Stage, SyncSet
from graphql_api.workloads.spec import Party
from tests.builders import cases

RUN = PondRun("etl", "run-1", "team", Party("g-1", "team"))


def lying(name, size, nodes, wait=None, *, is_fixed=False):
    pond = Pond(name=name, size=size, dataset=name, longest_wait_seconds=wait)
    return siting.Lying(pond, tuple(nodes.split()), is_fixed)


def stage(name, reads="", writes="", after=""):
    lists = {"reads": reads, "writes": writes, "after": after}
    return Stage(name=name, roles=(), **{key: tuple(text) for key, text in lists.items()})


@cases(
    "ponds, required, preferred, wait",
    {
        "required": ([lying("a", 1, "n2 n1")], "n1 n2", "", 0),
        "preferred": ([lying("a", 1, "n1", 30)], "", "n1", 30),
        "a node that has both": ([lying("a", 1, "n1 n2"), lying("b", 9, "n2 n3")], "n2", "", 0),
        "the larger wins": ([lying("a", 1, "n1", 90), lying("b", 2, "n2", 30)], "", "n2", 30),
        "two small ones outweigh it": (
            [lying("a", 2, "n1", 5), lying("b", 2, "n1", 9), lying("c", 3, "n2", 60)],
            *("", "n1", 9),
        ),
        "required before size": ([lying("a", 1, "n1"), lying("b", 9, "n2", 30)], "n1", "", 0),
        "a preference among the required": (
            [lying("a", 1, "n1 n2"), lying("b", 9, "n2 n3", 30)],
            *("n1 n2", "n2", 30),
        ),
        "what cannot be read from afar comes first": (
            [lying("a", 1, "n1", 30, is_fixed=True), lying("b", 9, "n2")],
            *("n1", "", 0),
        ),
    },
)
def test_where_a_stage_goes(ponds, required, preferred, wait):
    for order in (ponds, ponds[::-1]):
        found = siting.locality_of(order)
        nodes = [" ".join(each.nodes) if each else "" for each in (found.required, found.preferred)]
        assert [*nodes, found.longest_wait_seconds] == [required, preferred, wait]


def test_ponds_that_are_nowhere_yet_bind_nothing_and_fixed_ones_apart_are_an_error():
    assert siting.locality_of([lying("a", 1, "")]) is None
    with pytest.raises(Conflict, match='"a" on n1; "b" on n2'):
        siting.locality_of([lying("a", 1, "n1", is_fixed=True), lying("b", 1, "n2", is_fixed=True)])


def test_stages_that_meet_later_are_tied_to_one_node_from_the_start():
    stages = (
        stage("1", writes="a"),
        stage("2", reads="d", writes="b"),
        stage("3", reads="ab", after="12"),
        stage("4", reads="d", writes="c", after="3"),
    )

    def with_a_on(*nodes):
        a, d = (
            Pond(name="a", size=1, nodes=nodes),
            Pond(name="d", size=1, dataset="d", nodes=("n1",)),
        )
        return SyncSet(
            group="g", stages=stages, ponds=(a, *(Pond(name=n, size=1) for n in "bc"), d)
        )

    free = with_a_on()
    tied = ["".join(sorted(s.name for s in siting.neighbours(free, each))) for each in stages]
    assert tied == ["123", "123", "123", "4"]
    assert siting.written_before(free, stages[3]) == {"a", "b"}
    assert siting.locality_of(siting.declared_home(free, stages[0])).required.nodes == ("n1",)
    siting.check_siting(with_a_on("n1", "n2"))
    with pytest.raises(BadInput, match=r'stages\[0\]: No node holds .* "a" on n2; "d" on n1'):
        siting.check_siting(with_a_on("n2"))


@cases(
    "dataset, change, nodes, size",
    {
        "nothing has changed": ("d", {}, ("n2",), 1),
        "it has grown": ("d", {"size": 2}, ("n2",), 2),
        "it has moved": ("d", {"nodes": ("n3",)}, ("n3",), 1),
        "a written volume stays": (None, {"nodes": ("n3",), "size": 2}, ("n2",), 1),
        "a dataset takes a volume's place": (None, {"dataset": "d", "nodes": ()}, (), 1),
    },
)
def test_a_written_pond_after_a_resume(dataset, change, nodes, size):
    before = Pond(name="raw", size=1, dataset=dataset, nodes=("n1",))
    written = {"spec": {"nodes": ["n2"], "writtenBy": "load"}}
    stored = merged(data_pond_manifest(RUN, before, "hub"), written)
    patch = revision(stored, data_pond_manifest(RUN, replace(before, **change), "hub"))
    after = decode_data_pond(merged(stored, patch or {}))
    assert (after.nodes, after.size) == (nodes, size)


def test_a_malformed_pond_is_listed_with_its_problem():
    manifest = data_pond_manifest(RUN, Pond(name="raw", size=2**30, nodes=("n1",)), "hub")
    assert (decode_data_pond(manifest).size, decode_data_pond(manifest).nodes) == (2**30, ("n1",))
    manifest["spec"]["nodes"] = "n1"
    broken = decode_data_pond(manifest)
    assert (broken.pond, broken.sync_set, broken.group_label) == ("raw", "etl", "g-1")
    assert broken.problem == "spec.nodes: is 'n1', but must be a list"
