import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.quantities import GIB
from graphql_api.devices.model import Card
from graphql_api.quota.accounts import Level, Scope
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.steps import at_once
from tests.builders import GPU, K80, P100, branch, example_tree, seeded, tree

A, B = Scope(Level.GROUP, "a"), Scope(Level.NODE, "a")
charges = st.dictionaries(
    st.sampled_from([A, B]), st.dictionaries(st.sampled_from(["cpu", GPU]), st.integers(0, 5))
)


def test_people_are_charged_limits_and_the_tree_and_the_node_requests():
    holding = Holding(
        requests={"cpu": 1},
        limits={"cpu": 2},
        user_id="u",
        group_id="g",
        leaf="root-devops",
        node="n",
    )
    charged = holding.charges(Tariff.of(example_tree()))
    cpu = {scope: amounts["cpu"] for scope, amounts in charged.items()}
    assert cpu == {
        Scope.of_user("u", "g"): 2,
        Scope(Level.GROUP, "g"): 2,
        Scope.of_member("u", "root-devops"): 1,
        Scope(Level.TREE, "root-devops"): 1,
        Scope(Level.TREE, "root"): 1,
        Scope(Level.NODE, "n"): 1,
    }


def test_a_card_counts_against_every_class_that_it_matches():
    limits = {P100: 9, K80: 9, "gpu.min-memory.12gi": 9, "gpu.min-memory.32gi": 9}
    asked = {GPU: 2, f"{GPU}mem": 4000}
    holding = Holding(
        requests=asked, limits=asked, leaf="r-a", cards=(Card("P100", P100, 16 * GIB),) * 2
    )
    charged = holding.charges(Tariff.of(tree(branch("r", branch("a"), max=limits))))
    assert charged[Scope(Level.TREE, "r")] == {**asked, P100: 2, "gpu.min-memory.12gi": 2}


@seeded()
@given(st.lists(st.tuples(st.integers(0, 3), charges), max_size=8))
def test_use_is_the_sum_of_the_latest_entries_and_returns_to_zero(entries):
    ledger, latest = Ledger(), dict(entries)
    for key, entry in entries:
        ledger.put(key, entry)
    for scope in (A, B):
        expected = sum(entry.get(scope, {}).get(GPU, 0) for entry in latest.values())
        assert ledger.used(scope).get(GPU, 0) == expected
    for key in latest:
        ledger.put(key, {})
    assert ledger.used(A) == ledger.used(B) == {}


def test_a_trial_reaches_only_the_layer_below_and_only_when_kept():
    ledger = Ledger()
    ledger.put("old", {A: {GPU: 1}})
    with ledger.trial():
        with ledger.trial():
            ledger.put("old", {})
            assert ledger.used(A) == {}
        with ledger.trial() as inner:
            ledger.put("new", {A: {GPU: 2}})
            inner.keep()
        assert ledger.used(A) == {GPU: 3}
    assert (ledger.used(A), ledger.entry("new")) == ({GPU: 1}, {})


@seeded()
@given(*[st.lists(st.tuples(st.integers(0, 3), charges), max_size=5)] * 2)
def test_a_trial_leaves_the_ledger_as_it_was(entries, tried):
    ledger = Ledger()

    def state():
        return [dict(ledger.used(scope)) for scope in (A, B)], list(map(ledger.entry, range(4)))

    for key, entry in entries:
        ledger.put(key, entry)
    before = state()
    with ledger.trial():
        for key, entry in tried:
            ledger.put(key, entry)
    assert state() == before


@pytest.mark.parametrize("keys", ["", "a", "ab", "ac", "cd", "abc", "cde"])
def test_a_ledger_becomes_another_whatever_it_held(keys):
    scope, source, copy = Scope(Level.GROUP, "lab"), Ledger(), Ledger()
    for key in "ab":
        copy.put(key, {scope: {"cpu": 100}})
    for key in keys:
        source.put(key, {scope: {"cpu": 1}})
    at_once(copy.become(source.entries()))
    assert copy.entries() == source.entries()
    assert copy.used(scope) == source.used(scope)
