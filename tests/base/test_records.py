"""The quick `replace` gives what the standard one gives."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property

import pytest

from graphql_api.base.records import replace


@dataclass(frozen=True)
class Box:
    width: int
    height: int = 1

    @cached_property
    def area(self):
        return self.width * self.height


@dataclass(frozen=True, slots=True)
class Slotted:
    width: int


@dataclass(frozen=True)
class Checked:
    width: int

    def __post_init__(self):
        if self.width < 0:
            raise ValueError("negative")


@dataclass
class Noted:
    width: int
    notes: list = field(init=False, default_factory=list)


@pytest.mark.parametrize("kind", [Box, Slotted, Checked, Noted])
def test_the_copy_is_changed_and_the_original_is_not(kind):
    original = kind(2)
    assert (replace(original, width=3), original) == (kind(3), kind(2))
    with pytest.raises(TypeError, match="depth"):
        replace(original, depth=3)


def test_the_copy_is_frozen_and_works_out_its_own_cached_properties():
    box = replace(Box(1), height=2)
    assert (box.area, replace(box, width=3).area, hash(box)) == (2, 6, hash(Box(1, 2)))
    with pytest.raises(dataclasses.FrozenInstanceError):
        box.width = 4


def test_a_constructor_that_does_more_is_run():
    noted = Noted(1)
    noted.notes.append("old")
    assert replace(noted, width=2).notes == []
    with pytest.raises(ValueError, match="negative"):
        replace(Checked(1), width=-1)
