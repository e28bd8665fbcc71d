import pytest

from graphql_api.base.errors import Forbidden
from graphql_api.client.choices import choose

PLAIN = {"problem": None, "gpuLimit": 0, "gpuMemory": None, "type": "both", "loginDefault": False}
SIZES = {"small": {}, "gpu": {"gpuLimit": 1}, "broken": {"problem": "malformed"}}
IMAGES = {
    "any": {},
    "cuda": {"type": "gpu"},
    "slim": {"type": "cpu"},
    "sshd": {"loginDefault": True},
}


def group(name, sizes="", images=""):
    return {
        "id": f"id-{name}",
        "name": name,
        "problem": None,
        "instanceTypes": [PLAIN | SIZES[each] | {"name": each} for each in sizes.split()],
        "images": [PLAIN | IMAGES[each] | {"name": each} for each in images.split()],
    }


A, B = group("a", "small gpu", "cuda slim"), group("b", "small broken", "any sshd")
EMPTY = group("empty")


@pytest.mark.parametrize(
    ("groups", "given", "defaults", "outcome"),
    [
        ([B, EMPTY], {}, {}, "b small any"),
        ([A, B], {"instanceType": "gpu"}, {}, "a gpu cuda"),
        ([A, B], {"group": "id-b"}, {}, "b small any"),
        ([A, B], {"image": "sshd"}, {}, "b small sshd"),
        ([A], {"instanceType": "gpu", "image": "slim"}, {}, "a gpu slim"),
        ([A, B], {}, {"group": "a", "instanceType": "small"}, "a small slim"),
        ([A, B], {"group": "b"}, {"group": "a", "instanceType": "gpu"}, "b small any"),
        ([A, B], {"instanceType": "small"}, {}, "small group:a|b image:any|slim"),
        ([group("c", "small gpu", "cuda")], {}, {}, "c cuda instanceType:gpu|small"),
        ([A, B], {"group": "c"}, {}, "group:a|b"),
        ([A, B], {"group": "b", "instanceType": "gpu"}, {}, "instanceType:broken|small"),
    ],
)
def test_only_a_real_choice_is_left_to_the_user(groups, given, defaults, outcome):
    settled, choices = choose(groups, given, defaults)
    left = [f"{each.field}:{'|'.join(o['name'] for o in each.options)}" for each in choices]
    assert " ".join([*settled.values(), *left]) == outcome


def test_having_no_choice_is_explained():
    with pytest.raises(Forbidden, match="in no group"):
        choose([], {}, {})
    with pytest.raises(Forbidden, match='"empty" is granted no instance type or no image'):
        choose([A, EMPTY], {"group": "empty"}, {})
