"""Who is barred after failed attempts, and for how long."""

import pytest

from graphql_api.broker.failures import MOST_REMEMBERED, Failures

HOME = "192.0.2.1"


def after(count, address=HOME, name="alice", per_minute=10):
    failures = Failures(per_minute)
    for _ in range(count):
        failures.record(address, name, now=100)
    return failures


@pytest.mark.parametrize(
    ("count", "now", "seconds"),
    [(9, 100, 0), (10, 100, 6), (10, 104, 2), (10, 106, 0), (99, 100, 6)],
)
def test_a_name_is_barred_until_one_failure_is_worked_off(count, now, seconds):
    assert after(count).seconds_barred(HOME, "Alice", now) == seconds


def test_other_names_at_that_address_and_that_name_elsewhere_are_not():
    assert not after(10).seconds_barred(HOME, "bob", 100)
    assert not after(10).seconds_barred("192.0.2.2", "alice", 100)


def test_an_address_that_goes_through_names_is_barred_for_all():
    failures = Failures(10)
    for number in range(100):
        assert not failures.seconds_barred(HOME, f"guess-{number}", 100)
        failures.record(HOME, f"guess-{number}", 100)
    assert failures.seconds_barred(HOME, "bob", 100)


@pytest.mark.parametrize(
    ("failing", "other", "is_same"),
    [
        ("2001:db8::1", "2001:db8::ffff:2", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
        (f"::ffff:{HOME}", HOME, True),
        (f"::ffff:{HOME}", "::ffff:192.0.2.2", False),
    ],
)
def test_an_ipv6_network_is_one_source(failing, other, is_same):
    assert bool(after(10, failing).seconds_barred(other, "alice", 100)) is is_same


def test_zero_turns_it_off():
    assert not after(200, per_minute=0).seconds_barred(HOME, "alice", 100)


def test_a_flood_of_names_neither_fills_the_memory_nor_frees_its_address():
    failures = Failures(10)
    for number in range(MOST_REMEMBERED + 100):
        failures.record(HOME, str(number), 100)
    assert len(failures) == MOST_REMEMBERED
    assert failures.seconds_barred(HOME, "new", 100)
