import pytest

from graphql_api.identity.events import Touched, touched_by


@pytest.mark.parametrize(
    ("operation", "path", "touched"),
    [
        ("UPDATE", "users/u1", Touched(user_ids={"u1"})),
        ("CREATE", "users/u1/groups/g1", Touched(user_ids={"u1"})),
        ("UPDATE", "users/profile", Touched()),
        ("CREATE", "groups/g1/role-mappings/realm", Touched(group_ids={"g1"})),
        ("DELETE", "clients/c1", Touched(clients=True)),
        ("CREATE", "roles/ds:rw:a.b-c", Touched(roles={"ds:rw:a.b-c"})),
        ("DELETE", "roles/img:a", Touched(roles={"img:a"})),
        ("UPDATE", "roles/img:a", Touched(unnamed_roles=True)),
        ("DELETE", "roles-by-id/r1", Touched(unnamed_roles=True)),
        ("CREATE", "roles/img:a/composites", Touched(unnamed_roles=True)),
        ("CREATE", "roles/..", Touched(unnamed_roles=True)),
        ("CREATE", "roles/100% {odd};", Touched(unnamed_roles=True)),
        ("ACTION", None, Touched()),
    ],
)
def test_what_an_event_touches(operation, path, touched):
    assert touched_by([{"operationType": operation, "resourcePath": path}]) == touched


def test_the_realm_stays_touched_by_later_events():
    events = [{"resourceType": "REALM"}, {"resourceType": "USER", "resourcePath": "users/u1"}]
    assert touched_by(events) == Touched(realm=True, user_ids={"u1"})
