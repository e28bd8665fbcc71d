"""Groups, users and membership, by PrimeHub's conventions in Keycloak."""

import asyncio

from graphql_api.backends.resources import NAMESPACES, Resource
from graphql_api.base.errors import Rejected
from graphql_api.identity.namespaces import namespace_manifest
from tests.support.api import connect, disconnect, refused
from tests.support.waiting import until
from tests.support.world import unique


async def attributes(world, team):
    return (await world.realm.call("GET", f"groups/{team.id}"))["attributes"]


async def test_a_groups_quotas_are_attributes_and_null_removes_one(world):
    team = await world.team(quotaCpu=0.5, quotaGpu=0, projectQuotaMemory=2.5, namespace=None)
    stored = {"quota-cpu": ["0.5"], "quota-gpu": ["0"], "project-quota-memory": ["2.5G"]}
    assert await attributes(world, team) == stored
    foreign = {"name": team.name, "attributes": {**stored, "cost-centre": ["42"]}}
    await world.realm.call("PUT", f"groups/{team.id}", foreign)

    await asyncio.gather(
        world.admin.update("Group", team.id, quotaCpu=None),
        world.admin.update("Group", team.id, displayName="Équipe 视觉"),
    )

    assert await attributes(world, team) == {
        "quota-gpu": ["0"],
        "project-quota-memory": ["2.5G"],
        "cost-centre": ["42"],
        "displayName": ["Équipe 视觉"],
    }
    assert await world.admin.read(
        "Group", team.id, "quotaCpu quotaGpu projectQuotaMemory admins"
    ) == {
        "quotaCpu": None,
        "quotaGpu": 0,
        "projectQuotaMemory": 2.5,
        "admins": "",
    }


async def test_bad_or_taken_names_are_refused(world):
    admin, name = world.admin, unique("taken")
    await admin.create("Group", name=name)
    await admin.create("User", username=name, email=f"{name}@example.com")

    with refused("GROUP_CONFLICT_NAME"):
        await admin.create("Group", name=name.upper().replace("-", "_"))
    with refused("USER_CONFLICT_USERNAME"):
        await admin.create("User", username=name.upper())
    with refused("USER_CONFLICT_EMAIL"):
        await admin.create("User", username=unique("other"), email=f"{name}@example.com")
    for kind, data, field in [
        ("Group", {"name": " padded"}, "name"),
        ("Group", {"name": unique("g"), "quotaCpu": -1}, "quotaCpu"),
        ("Group", {"name": unique("g"), "displayName": "x" * 256}, "displayName"),
        ("Group", {"name": unique("g"), "displayName": "🙂" * 200}, "displayName"),
        ("Group", {"name": unique("g"), "admins": "nobody-yet"}, "admins"),
        ("User", {"username": "service-account-x"}, "username"),
        ("User", {"username": "ab"}, "username"),
        ("User", {"username": "a<b>c"}, "username"),
        ("User", {"username": unique("u"), "email": "nowhere"}, "email"),
    ]:
        with refused("BAD_USER_INPUT", rf"\b{field}: "):
            await admin.create(kind, **data)


async def test_an_update_of_a_user_keeps_all_that_it_does_not_name(world):
    name = unique("user")
    user = await world.admin.create(
        "User", username=name, firstName="A", email=f"{name}@example.com"
    )
    stored = await world.realm.call("GET", f"users/{user['id']}")
    await world.realm.call("PUT", f"users/{user['id']}", stored | {"attributes": {"desk": ["7"]}})

    await world.admin.update("User", user["id"], enabled=False)
    updated = await world.admin.update(
        "User", user["id"], "enabled email firstName lastName", lastName="B", firstName=None
    )

    assert updated == {
        "enabled": False,
        "email": f"{name}@example.com",
        "firstName": None,
        "lastName": "B",
    }
    assert (await world.realm.call("GET", f"users/{user['id']}"))["attributes"] == {"desk": ["7"]}


async def test_membership_changes_from_either_side_and_a_leaver_is_no_admin(world):
    team, person = await world.team(), await world.person()
    members = "admins users { username }"

    joined = await world.admin.update(
        "Group", team.id, members, users=connect(person), admins=f",{person.name},{person.name}"
    )
    assert joined["admins"] == person.name
    assert {user["username"] for user in joined["users"]} == {person.name, team.member.name}

    left = await world.admin.update("User", person.id, "groups { name }", groups=disconnect(team))
    assert left == {"groups": [{"name": "everyone"}]}
    assert await world.admin.read("Group", team.id, members) == {
        "admins": "",
        "users": [{"username": team.member.name}],
    }


async def test_effective_groups_add_what_is_global_and_what_other_groups_lend(world):
    home, other = await world.teams(2)
    await world.admin.update("Group", other.id, users=connect(home.member))
    lent, tied, everywhere = (unique(name) for name in ("lent", "tied", "global"))
    create = world.admin.create
    await create("Dataset", name=lent, type="env", launchGroupOnly=False, groups=connect(other))
    await create("Dataset", name=tied, type="env", groups=connect(other))
    await create("Dataset", name=everywhere, type="env", **{"global": True})

    me = await home.api.field(
        "{ me { groups { name datasets { name } } effectiveGroups { name datasets { name } } } }"
    )
    await world.admin.delete("Dataset", everywhere)

    def datasets(groups):
        return {group["name"]: {each["name"] for each in group["datasets"]} for group in groups}

    assert datasets(me["groups"]) == {
        home.name: set(),
        other.name: {lent, tied},
        "everyone": {everywhere},
    }
    assert datasets(me["effectiveGroups"]) == {
        home.name: {lent, everywhere},
        other.name: {lent, tied, everywhere},
    }


async def test_changes_in_keycloaks_console_reach_tokens_that_were_issued_before(world):
    team = await world.team()
    member, realm = team.member, world.realm

    async def me():
        return await member.api.field("{ me { isAdmin effectiveGroups { name } } }")

    await realm.set_admin(member.id, True)
    await until(me, lambda seen: seen["isAdmin"])
    await realm.set_admin(member.id, False)
    await realm.call("DELETE", f"users/{member.id}/groups/{team.id}")
    await until(me, {"isAdmin": False, "effectiveGroups": []})
    with refused("FORBIDDEN"):
        await team.launch()

    await realm.call("PUT", f"users/{member.id}", {"enabled": False})
    await until(lambda: world.admin.read("User", member.id, "enabled"), {"enabled": False})
    with refused("UNAUTHENTICATED"):
        await me()


async def test_waiting_work_is_checked_again_and_fails_when_a_right_is_lost(world):
    teams = [await world.team() for _ in range(4)]
    waiting = [await team.launch() for team in teams]

    await world.admin.update("Image", teams[0].image, groups=disconnect(teams[0]))
    await world.admin.update("Group", teams[1].id, users=disconnect(teams[1].member))
    await world.admin.delete("User", teams[2].member.id)
    await world.admin.delete("Group", teams[3].id)

    causes = ("not granted the image", "not a member", "disabled or deleted", "not a member")
    for workload, cause in zip(waiting, causes, strict=True):
        failed = await world.admin.until(workload, phase="FAILED", reason="Forbidden")
        assert cause in failed["message"]


async def test_a_group_with_a_malformed_quota_is_listed_but_cannot_launch(world):
    team = await world.team()
    waiting = await team.launch()
    broken = {"name": team.name, "attributes": {"quota-gpu": ["a few"]}}
    await world.realm.call("PUT", f"groups/{team.id}", broken)

    await until(lambda: world.admin.read("Group", team.id, "problem"), lambda seen: seen["problem"])
    with refused("NEVER_FITS", "quota-gpu"):
        await team.launch()
    # What was accepted before the slip outlasts it.
    seen = await until(
        lambda: team.api.workload(waiting), lambda w: "quota-gpu" in str(w["decision"])
    )
    assert seen["phase"] == "QUEUED"


async def test_a_namespace_that_kubernetes_refuses_leaves_the_group_as_it_was(world):
    team, name = await world.team(), unique("denied")
    policies, bindings = (
        Resource("admissionregistration.k8s.io/v1", kind, plural)
        for kind, plural in (
            ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
            ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
        )
    )
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
        "validations": [{"expression": f"object.metadata.name != '{name}'"}],
    }
    for kind, spec in (
        (policies, policy),
        (bindings, {"policyName": name, "validationActions": ["Deny"]}),
    ):
        await world.kube.create(kind, {**kind.header, "metadata": {"name": name}, "spec": spec})

    async def is_denied():
        try:
            await world.kube.create(NAMESPACES, namespace_manifest(name), dry_run=True)
        except Rejected:
            return True

    await until(is_denied)
    with refused("BAD_USER_INPUT", "^namespace: cannot be created"):
        await world.admin.update("Group", team.id, namespace=name)
    kept = await world.admin.update("Group", team.id, "namespace", displayName="Not locked")
    assert kept == {"namespace": team.namespace}
