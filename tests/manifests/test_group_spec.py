import pytest

from graphql_api.base.errors import BadInput
from graphql_api.definitions.reader import Reader
from graphql_api.identity.model import CLASS_QUOTAS, Attributes, Group
from graphql_api.manifests.group_spec import attributes_given, shown_fields


@pytest.mark.parametrize("minutes", ["30m", "2000m"])
def test_minutes_are_not_taken_for_thousandths_of_a_second(minutes):
    with pytest.raises(BadInput, match="must be a whole number with no unit"):
        attributes_given(Reader({"jobDefaultActiveDeadlineSeconds": minutes}), {})


@pytest.mark.parametrize(
    ("odd", "comments"), [([], []), (["t4=many"], ["what is malformed in spec.classQuotas"])]
)
def test_class_quotas_are_exported_and_restored(odd, comments):
    sound, left_out = ["a100=0", "k80=2"], []
    stored = {CLASS_QUOTAS: sound + odd}

    spec = shown_fields(Group("id", "lab", attributes=Attributes(stored)), left_out)

    assert (spec, left_out) == ({"classQuotas": {"a100": 0, "k80": 2}}, comments)
    assert attributes_given(Reader(spec), {}) == {CLASS_QUOTAS: sound}
    assert attributes_given(Reader(spec), stored) == stored
