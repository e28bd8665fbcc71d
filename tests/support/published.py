"""Two trees of ACK's guides, for its worked examples."""

from operator import or_

import pytest
import yaml

from tests.support.world import GPU, root_of


def node(name, resource, least, most, *children):
    return {"name": name, "min": {resource: least}, "max": {resource: most}, "children": children}


def half(name, *numbers):
    leaves = (node(f"{name}.{n}", "cpu", 10, 20) for n in (1, 2))
    held = ({"namespaces": [f"namespace{n}"]} for n in numbers)
    return node(name, "cpu", 20, 40, *map(or_, leaves, held))


# What the examples need of two trees in ACK's guides.
STAND_INS = {
    "borrow-reclaim-tree": node("root", "cpu", 40, 40, half("root.a", 1, 2), half("root.b", 3, 4)),
    "example-tree": root_of(
        16,
        node("devops", GPU, 4, 8),
        node(
            "algorithm",
            GPU,
            10,
            14,
            node("text", GPU, 8, 10),
            node("video", GPU, 2, 4) | {"namespaces": ["video"]},
        ),
        node("infrastructure", GPU, 2, 4),
    ),
}


@pytest.fixture
def published(request):
    """The real trees, if the real inputs are at hand."""
    try:
        folder = request.getfixturevalue("real_data") / "quota"
    except pytest.skip.Exception:
        return STAND_INS
    texts = {name: (folder / f"{name}.yaml").read_text() for name in STAND_INS}
    return {name: [*yaml.safe_load_all(text)][-1]["spec"]["root"] for name, text in texts.items()}
