"""`moorage setup` in a realm that others already use."""

import asyncio
from uuid import uuid4

import jwt
import pytest

from graphql_api.backends.keycloak import Keycloak, Login
from graphql_api.base.errors import MoorageError
from graphql_api.install.realm import SERVER_ROLES
from graphql_api.install.realm_setup import Wanted, missing_steps
from tests.support.commands import forked_moorage
from tests.support.realm import Realm

NAME, EVERYONE, SECRET = "lived in", str(uuid4()), "the-consoles-secret"
ORIGIN = "https://moorage.example.com"


def robot(name, **more):
    return {"clientId": name, "secret": SECRET, "serviceAccountsEnabled": True, **more}


@pytest.fixture(scope="module")
async def site(stack, http):
    console = robot(
        "admin-ui",
        redirectUris=["https://console.example.com/*"],
        fullScopeAllowed=False,
        authorizationServicesEnabled=True,
        defaultClientScopes=["profile"],
        optionalClientScopes=["roles", "offline_access"],
    )
    document = {
        "realm": NAME,
        "enabled": True,
        "bruteForceProtected": True,
        "webAuthnPolicyUserVerificationRequirement": "required",
        "attributes": {"cibaInterval": "9", "theirs": "kept"},
        "eventsEnabled": True,
        "eventsExpiration": 600,
        "roles": {"realm": [{"name": "staff"}]},
        "groups": [{"id": EVERYONE, "name": "all", "realmRoles": ["staff"]}],
        "clients": [console, robot("wiki"), robot("pipeline"), robot("off", enabled=False)],
    }
    await Realm(http, stack.env | {"KEYCLOAK_REALM": ""}).call("POST", body=document)
    realm = Realm(http, stack.env | {"KEYCLOAK_REALM": NAME})
    profile = await realm.call("GET", "users/profile")
    profile["attributes"].append({"name": "badge", "permissions": {"view": ["user"], "edit": []}})
    await realm.call("PUT", "users/profile", profile | {"unmanagedAttributePolicy": "ADMIN_VIEW"})
    return realm


@pytest.fixture
def setup(stack):
    def run(*flags, status=0, **variables):
        env = {
            "MOORAGE_KEYCLOAK_URL": stack.env["KEYCLOAK_URL"],
            "MOORAGE_KEYCLOAK_REALM": NAME,
            "MOORAGE_KEYCLOAK_CLIENT_ID": "admin-ui",
            "MOORAGE_EVERYONE_GROUP": EVERYONE,
            "MOORAGE_PUBLIC_URL": f"{ORIGIN}/",
            "KEYCLOAK_ADMIN_PASSWORD": stack.env["KEYCLOAK_ADMIN_PASSWORD"],
        }
        return forked_moorage("setup", *flags, env=env | variables, status=status)

    return run


async def facts_of(realm):
    """Every value in the realm, with the path to it. Lists have no order."""
    everything = {"exportClients": "true", "exportGroupsAndRoles": "true"}
    export = await realm.call("POST", "partial-export", **everything)
    del export["components"]["org.keycloak.userprofile.UserProfileProvider"]
    events = await realm.call("GET", "admin-events")
    return set(flattened([export, await realm.call("GET", "users/profile"), {"events": events}]))


def flattened(value, path=()):
    if isinstance(value, dict):
        name = (
            value.get("clientId") or value.get("username") or value.get("name") or value.get("id")
        )
        for key, each in value.items():
            yield from flattened(each, (*path, *([name] if name else []), key))
    elif isinstance(value, list):
        for each in value:
            yield from flattened(each, path)
    else:
        yield (*path, value)


async def claims_of(http, realm, client):
    form = {"grant_type": "client_credentials", "client_id": client, "client_secret": SECRET}
    answer = await http.post(f"{realm.issuer}/protocol/openid-connect/token", data=form)
    return jwt.decode(answer.json()["access_token"], options={"verify_signature": False})


async def test_it_only_adds_and_a_dry_or_second_run_changes_nothing(site, setup, http, tmp_path):
    secret_file, before = tmp_path / "secret", await facts_of(site)
    flags = ("--audience-for=pipeline", f"--secret-file={secret_file}")

    *foretold, last = (await setup(*flags, "--dry-run")).splitlines()
    assert (await facts_of(site), secret_file.exists()) == (before, False)
    assert last == "This was a dry run. Nothing was changed."

    printed = await setup(*flags)
    assert printed.splitlines() == [*foretold, f"The realm {NAME} is ready."]
    assert SECRET not in printed
    assert (secret_file.read_text(), secret_file.stat().st_mode & 0o777) == (SECRET, 0o600)
    after = await facts_of(site)
    assert {fact[1:] for fact in before - after} == {
        ("adminEventsEnabled", False),
        ("clients", "admin-ui", "optionalClientScopes", "roles"),
    }
    redirect = f"{ORIGIN}/oidc/auth-flow/callback"
    assert {
        ("clients", "admin-ui", "redirectUris", redirect),
        ("clients", "moorage-playground", "webOrigins", ORIGIN),
        ("clients", "moorage-playground", "defaultClientScopes", "moorage-audience"),
        ("clients", "moorage-cli", "directAccessGrantsEnabled", False),
        ("predefinedEnvs", "permissions", "edit", "admin"),
    } <= {fact[1:] for fact in after}
    added = {fact[1] for fact in after - before}
    assert not added & {"defaultGroups", "defaultDefaultClientScopes", "enabledEventTypes"}

    assert "Nothing had to be changed" in await setup(*flags, MOORAGE_KEYCLOAK_CLIENT_SECRET=SECRET)
    assert await facts_of(site) == after

    own, wiki, pipeline = [await claims_of(http, site, c) for c in ("admin-ui", "wiki", "pipeline")]
    assert set(SERVER_ROLES) <= set(own["resource_access"]["realm-management"]["roles"])
    assert ("moorage" in wiki["aud"], "moorage" in pipeline["aud"]) == (False, True)


async def test_what_it_cannot_use_is_refused_by_name(stack, site, setup):
    refusals = {
        '"admin-cli" exists, and must be confidential': {"client_id": "admin-cli"},
        '"wiki" exists, and must be public': {"playground_client_id": "wiki"},
        '"off" exists, and is disabled': {"client_id": "off"},
        "has another secret": {"client_id": "admin-ui", "client_secret": "other"},
        "three different ids": {"client_id": "moorage-cli"},
        'client "typo" not found': {"audience_for": ["typo"]},
        "group .* not found": {"everyone": str(uuid4())},
    }
    keycloak = Keycloak(
        url=stack.env["KEYCLOAK_URL"],
        realm=NAME,
        client_id="admin-cli",
        client_secret=None,
        timeout=60,
        login=Login("master", "admin", stack.env["KEYCLOAK_ADMIN_PASSWORD"]),
    )
    try:
        for words, choices in refusals.items():
            with pytest.raises(MoorageError, match=words):
                await missing_steps(keycloak, Wanted(NAME, **choices))
    finally:
        await keycloak.close()

    as_wiki = (f"--admin-realm={NAME}", "--admin-client=wiki")
    runs = {
        "Invalid user credentials": setup(status=1, KEYCLOAK_ADMIN_PASSWORD="wrong"),
        "KEYCLOAK_ADMIN_PASSWORD: is not set": setup(status=1, KEYCLOAK_ADMIN_PASSWORD=""),
        "may not manage": setup(*as_wiki, status=1, KEYCLOAK_ADMIN_CLIENT_SECRET=SECRET),
        'realm "absent" not found': setup("--realm=absent", status=1),
        "may end in /auth": setup(f"--url={stack.env['KEYCLOAK_URL']}/auth", status=1),
        "--origin: must be an address": setup("--origin=https://*", status=1),
    }
    for words, said in zip(runs, await asyncio.gather(*runs.values()), strict=True):
        assert words in said
