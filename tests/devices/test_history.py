import pytest

from graphql_api.base.quantities import GIB
from graphql_api.devices import history as module
from graphql_api.devices.history import History, Shape
from graphql_api.devices.model import Gpus
from tests.builders import GPU, K80, T4, demand


def after(*demands):
    history = History()
    for each in demands:
        history.record(each)
    return history


def test_the_first_request_counts_at_once():
    assert History().digest.shapes == History().digest.wishes == {}
    digest = after(demand(2, T4, K80, cpu=3)).digest
    assert digest.shapes == {Shape(3000, GIB, 2, 0): 1}
    assert digest.wishes == {Gpus(GPU, 2, (K80, T4)): 1}


def test_a_share_is_the_requests_own_or_else_its_classes():
    history = History()
    history.record(demand(1, share=GIB), 4 * GIB)
    history.record(demand(1), 4 * GIB)
    assert {shape.share for shape in history.digest.shapes} == {GIB, 4 * GIB}


def test_like_requests_count_as_their_mean():
    shapes = after(demand(1, cpu=15), demand(1, cpu=17), demand(1, cpu=32), demand()).digest.shapes
    assert {(each.cpu, each.gpus): weight for each, weight in shapes.items()} == pytest.approx(
        {(16000, 1): 0.5, (32000, 1): 0.25, (1000, 0): 0.25}, abs=0.001
    )


def test_a_request_weighs_half_after_a_half_life():
    old, new = demand(1, K80), demand(1, T4)
    wishes = after(*[old] * module.HALF_LIFE, *[new] * module.HALF_LIFE).digest.wishes
    assert wishes[old.gpus] / wishes[new.gpus] == pytest.approx(0.5, abs=0.02)


def test_what_nobody_asks_for_any_more_is_forgotten(monkeypatch):
    monkeypatch.setattr(module, "HALF_LIFE", 10)
    digest = after(demand(8, K80), *[demand(1)] * 300).digest
    assert ([*digest.shapes], [*digest.wishes]) == ([Shape(1000, GIB, 1, 0)], [Gpus(GPU, 1)])


def test_a_digest_knows_nothing_of_later_requests():
    history = after(demand(1))
    digest = history.digest
    for each in [demand(1, cpu=1), demand(8, T4)] * 10:
        history.record(each)
    assert (digest.shapes, digest.wishes) == ({Shape(1000, GIB, 1, 0): 1}, {Gpus(GPU, 1): 1})
    assert len(history.digest.shapes) == 2


def test_endless_variety_is_bounded_and_does_not_crowd_out_a_large_request():
    varied = [demand(1, share=size) for size in range(1, 600) for _ in range(2)]
    digest = after(demand(8), *varied).digest
    assert len(digest.shapes) < 100
    assert len(digest.wishes) < 200
    assert Shape(1000, GIB, 8, 0) in digest.shapes
    assert Gpus(GPU, 8) in digest.wishes
