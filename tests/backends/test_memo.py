import random
from itertools import count
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from graphql_api.backends.memo import Memo


def row_of(text):
    return SimpleNamespace(name=text)


def test_a_result_is_worked_out_again_only_after_a_change():
    memo, work = Memo(dict), count().__next__
    assert [memo.get("name", work) for _ in range(2)] == [0, 0]
    memo.note_change("key")
    assert [memo.get("name", work) for _ in range(2)] == [1, 1]


def test_only_the_row_that_changed_is_built_again():
    items = {1: "c", 2: "b", 3: "d"}
    memo, build = Memo(lambda: items), Mock(wraps=row_of)
    memo.rows("all", build, "name")
    build.reset_mock()
    items[3] = "a"
    memo.note_change(3)
    assert [row.name for row in memo.rows("all", build, "name")] == ["a", "b", "c"]
    build.assert_called_once_with("a")


def test_a_change_whose_row_could_not_be_built_is_not_forgotten():
    items = {1: "a", 2: "b"}
    memo = Memo(lambda: items)
    memo.rows("all", row_of, "name")
    items[2] = "c"
    memo.note_change(2)
    with pytest.raises(KeyError):
        memo.rows("all", {}.__getitem__, "name")
    assert [row.name for row in memo.rows("all", row_of, "name")] == ["a", "c"]


@pytest.mark.parametrize("seed", range(4))
def test_rows_and_indexes_follow_any_changes(seed):
    rng, items = random.Random(seed), {}
    memo = Memo(lambda: items)
    for _ in range(100):
        for key in rng.choices(range(9), k=rng.choice([1, 2, 20])):
            items.pop(key, None)
            if rng.random() < 0.7:
                items[key] = "".join(rng.choices("abc", k=rng.randrange(4))) + str(key)
            memo.note_change(key)
        rows = memo.rows("without a", lambda text: None if "a" in text else row_of(text), "name")
        assert [row.name for row in rows] == sorted(t for t in items.values() if "a" not in t)
        for letter in "abc":
            found = memo.indexed("by letter", iter, letter)
            assert sorted(found) == sorted(text for text in items.values() if letter in text)
