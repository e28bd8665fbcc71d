"""How a simulated node resolves and expands a container's variables."""

import pytest

from graphql_api.backends.resources import SECRETS
from graphql_api.base.documents import Document
from graphql_api.devstack.simulator.environment import environment_of, expand
from graphql_api.devstack.simulator.references import CONFIG_MAPS, Reference, Unresolved

POD = {"metadata": {"name": "train", "labels": {"a.b/team": "video"}}, "spec": {}}
FOUND = {
    Reference(SECRETS, "login"): {"metadata": {"namespace": "hub"}, "data": {"key": "JChBKQ=="}},
    Reference(CONFIG_MAPS, "tuning"): {"metadata": {"namespace": "hub"}, "data": {"RATE": "3"}},
}


def taken_from(**source: Document) -> Document:
    return {"env": [{"name": "X", "valueFrom": source}]}


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$(UNKNOWN)", "$(UNKNOWN)"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$$$$", "$$"),
        ("$A ${A} $", "$A ${A} $"),
        ("$(A $$", "$(A $"),
        ("$(NESTED)", "$(A)"),
    ],
)
def test_expansion(text: str, expanded: str) -> None:
    assert expand(text, {"A": "1", "NESTED": "$(A)"}) == expanded


@pytest.mark.parametrize(
    ("container", "variables"),
    [
        pytest.param(
            {"env": [{"name": "A", "value": "$(B)"}, {"name": "B", "value": "<$(A)>"}]},
            {"A": "$(B)", "B": "<$(B)>"},
            id="a value sees only earlier variables",
        ),
        pytest.param(
            {
                "envFrom": [{"prefix": "MY_", "configMapRef": {"name": "tuning"}}],
                "env": [{"name": "MY_RATE", "value": "$(MY_RATE)0"}],
            },
            {"MY_RATE": "30"},
            id="env overrides envFrom",
        ),
        (taken_from(secretKeyRef={"name": "login", "key": "key"}), {"X": "$(A)"}),
        (taken_from(secretKeyRef={"name": "login", "key": "other", "optional": True}), {}),
        (taken_from(configMapKeyRef={"name": "gone", "key": "key", "optional": True}), {}),
        (taken_from(fieldRef={"fieldPath": "metadata.name"}), {"X": "train"}),
        (taken_from(fieldRef={"fieldPath": "metadata.labels['a.b/team']"}), {"X": "video"}),
    ],
)
def test_variables(container: Document, variables: dict[str, str]) -> None:
    assert environment_of(POD, container, FOUND) == variables


@pytest.mark.parametrize(
    ("container", "message"),
    [
        ({"envFrom": [{"secretRef": {"name": "gone"}}]}, 'secret "gone" not found'),
        (
            taken_from(configMapKeyRef={"name": "tuning", "key": "other"}),
            "couldn't find key other in ConfigMap hub/tuning",
        ),
    ],
)
def test_a_missing_source_is_named(container: Document, message: str) -> None:
    with pytest.raises(Unresolved, match=message):
        environment_of(POD, container, FOUND)
