"""Rows that are mended change by change give what sorting and searching them anew would."""

import random
from itertools import product
from typing import NamedTuple

import pytest

from graphql_api.base.picks import Picked, among, containing
from graphql_api.base.rows import KeyedRows, Order, Rows
from tests.support.listing import in_order

NAMES = (None, "", "a", "aa", "Ab", "b\0", "ЖЮ", "жюли", "İ", "\u212a", "🚀", "\ud800", "ÿ", "þý")
NAMES += ("aΣ", "Σa")  # Its lower case depends on what follows.
ORDERS = [Order(*each) for each in product(("name", "size"), (False, True))]


class Row(NamedTuple):
    key: int
    name: str | None
    size: int | None = None
    note: str | None = None


def picked(rows, mask, order=None):
    found = Picked.all_of(rows).where(mask)
    return (found.in_order(order) if order else found).at(range(len(rows)))


@pytest.mark.parametrize("seed", range(4))
def test_orders_and_searches_follow_any_changes(seed, monkeypatch):
    monkeypatch.setattr("graphql_api.base.rows._MOST_SPLICES", 1 + seed)
    rng, kept, truth = random.Random(seed), KeyedRows(Order("note", True), Order("key")), {}

    def some_row(key):
        return Row(key, rng.choice(NAMES), rng.choice([None, 0, 1, 2]), rng.choice(NAMES[:4]))

    for count in [150, *rng.choices([0, 1, 3, 60], weights=[1, 8, 4, 1], k=40)]:
        changes = {key: rng.choice([None, some_row(key)]) for key in rng.sample(range(150), count)}
        kept.update(changes)
        truth = {key: row for key, row in (truth | changes).items() if row}
        usual = in_order(sorted(truth.values()), Order("note", True))
        assert kept.rows == usual
        for order in rng.sample(ORDERS, 2):
            rows, expected = kept.rows, in_order(usual, order)
            assert picked(rows, among(rows, "key", truth), order) == expected
            assert picked(rows, containing(rows, "a", "name"), order) == [
                row for row in expected if "a" in (row.name or "")
            ]
            assert picked(rows, containing(rows, "Ж", "name", in_any_case=True), order) == [
                row for row in expected if "ж" in (row.name or "").lower()
            ]
            assert picked(rows, among(rows, "size", [0, None]), order) == [
                row for row in expected if not row.size
            ]


@pytest.mark.parametrize("in_any_case", [False, True])
def test_a_search_finds_any_text_but_never_across_fields_or_rows(in_any_case):
    # With a NUL and without, since it also separates them.
    notes = [each for each in NAMES if "\0" not in (each or "")]
    rows = Rows(Row(0, name, None, note) for name, note in product(NAMES, notes))
    fold = str.lower if in_any_case else str
    for part in {one + other for one, other in product(NAMES[1:], NAMES[1:])} - {""} | {"\0", "k"}:
        assert picked(rows, containing(rows, part, "name", "note", in_any_case=in_any_case)) == [
            row for row in rows if any(fold(part) in fold(t or "") for t in (row.name, row.note))
        ], part


def test_after_one_change_only_that_row_is_looked_at_again():
    looked_at = []

    class Watched(Row):
        @property
        def title(self):
            looked_at.append(self.key)
            return self.name

    kept = KeyedRows(Order("key"))
    kept.update({key: Watched(key, "b") for key in range(40)})
    Picked.all_of(kept.rows).in_order(Order("title"))
    kept.update({2: Watched(2, "a")})
    by_title = Picked.all_of(kept.rows).in_order(Order("title"))
    assert by_title.at(range(2)) == [Row(2, "a"), Row(0, "b")]
    assert looked_at == [*range(40), 2]


def test_each_text_counts_towards_the_memory_taken():
    rows = Rows(Row(key, "x" * 1000) for key in range(10))
    assert rows.derived_bytes() == 0
    for in_any_case in (False, True):
        containing(rows, "x", "name", in_any_case=in_any_case)
    assert rows.derived_bytes() == pytest.approx(2 * 10 * 1000, rel=0.05)


def test_nothing_is_found_among_no_rows():
    rows = Rows([])
    assert picked(rows, containing(rows, "a", "name") | among(rows, "size", [1])) == []
    assert Picked.all_of(rows).by_names(Order("size"), str).index_of("key", 1) is None


@pytest.mark.parametrize("is_descending", [False, True])
def test_rows_are_sorted_by_what_their_values_are_called(is_descending):
    names = {0: "b", 1: None, 2: "a", 3: "b"}
    rows = Rows(Row(key, names[key % 4], key % 4) for key in range(40))
    some = Picked.all_of(rows).where(among(rows, "key", range(5, 35)))
    found = some.by_names(Order("size", is_descending), names.get)
    expected = in_order(rows[5:35], Order("name", is_descending))
    assert found.at(range(40)) == expected
    assert [found.index_of("key", key) for key in (4, expected[7].key)] == [None, 7]
