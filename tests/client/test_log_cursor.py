import random

import pytest

from graphql_api.client.log_cursor import LogCursor

LINES = [f"step {number}\n" for number in range(2000)]


def replay(cursor, text, size=1000):
    cursor.rewind()
    chunks = [cursor.feed(text[at : at + size]) for at in range(0, len(text), size)]
    return "".join(chunks) + cursor.flush()


@pytest.mark.parametrize("log", ["".join(LINES), "same\n" * 4000, "." * 20_000], ids=len)
def test_wherever_connections_break_each_character_is_shown_once(log):
    chance = random.Random(1)
    for _ in range(20):
        cursor, shown = LogCursor(), ""
        for end in (*(chance.randrange(len(log)) for _ in range(4)), len(log)):
            shown += replay(cursor, log[:end], chance.randint(200, 6000))
        assert (shown, cursor.has_gap) == (log, False)


@pytest.mark.parametrize(
    ("seen", "kept_from", "new_from"),
    [(1500, 1000, 1500), (1500, 1490, 1500), (1, 0, 1), (500, 1000, 1000)],
)
def test_a_log_that_has_lost_its_start_goes_on_where_it_was(seen, kept_from, new_from):
    cursor = LogCursor()
    replay(cursor, "".join(LINES[:seen]))
    assert replay(cursor, "".join(LINES[kept_from:])) == "".join(LINES[new_from:])
    assert cursor.has_gap == (kept_from > seen)


@pytest.mark.parametrize("kept_from", [0, 500])
def test_a_log_that_was_saved_before_the_pods_last_words_adds_nothing(kept_from):
    cursor = LogCursor()
    replay(cursor, "".join(LINES[:1510]))
    assert (replay(cursor, "".join(LINES[kept_from:1500])), cursor.has_gap) == ("", False)


@pytest.mark.parametrize("seen", [2, 1500])
def test_the_servers_last_words_on_a_broken_stream_cost_no_line(seen):
    cursor = LogCursor()
    replay(cursor, "".join(LINES[:seen]) + "\nKubernetes is unavailable.\n")
    assert replay(cursor, "".join(LINES)) == "".join(LINES[seen:])
