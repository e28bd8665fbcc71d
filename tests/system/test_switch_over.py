"""A site that PrimeHub set up opens as it is, with the settings of docs/primehub.md."""

from uuid import uuid4

import pytest

from graphql_api.backends.resources import SECRETS
from graphql_api.catalog.primehub import primehub_resource
from tests.support.api import Api, refused
from tests.support.realm import Realm
from tests.support.server import Server
from tests.support.waiting import until

EVERYONE, SHARED_SECRET, CLIENT_SECRET = str(uuid4()), "the-hubs-secret", "the-consoles-secret"
LAB = {
    "displayName": ["Lab Ä"],
    "admins": ["lead"],
    "quota-cpu": ["0.5"],
    "quota-gpu": ["0"],
    "project-quota-memory": ["2.5G"],
    "enabled-shared-volume": ["true"],
    "shared-volume-capacity": ["20G"],
    "mlflow-tracking-envs": ["KEY=a=b"],
}
RESOURCES = {
    ("InstanceType", "old-gpu"): {
        "limits.cpu": 4,
        "limits.memory": "26G",
        "limits.nvidia.com/gpu": 1,
    },
    ("InstanceType", "old-amd"): {
        "limits.cpu": 0.5,
        "limits.memory": "1G",
        "limits.gpu": 2,
        "gpuResourceName": "amd.com/gpu",
    },
    ("Image", "old-base"): {"url": "example.com/base", "type": "both", "pullSecret": "image-old"},
    ("Dataset", "old-files"): {"type": "nfs", "nfs": {"server": "files", "path": "/"}, "url": ""},
}


def person(name, *groups, **more):
    return {
        "username": name,
        "enabled": True,
        "email": f"{name}@example.com",
        "firstName": name,
        "lastName": name,
        "credentials": [{"type": "password", "value": name}],
        "groups": ["/everyone", *groups],
        "realmRoles": ["default-roles-primehub"],
        **more,
    }


def primehubs_realm():
    """Its roles have the prefix `site`. One of another cluster's must be ignored."""
    admin = {"clientRoles": {"realm-management": ["realm-admin"]}}
    lab_roles = ["site:it:old-amd", "site:ds:rw:old-files", "elsewhere:it:old-gpu"]
    roles = [*lab_roles, "site:img:old-base", "site:it:old-gpu", "site:ds:old-files"]
    console = {"clientId": "admin-ui", "secret": CLIENT_SECRET, "serviceAccountsEnabled": True}
    site = {"org.name": ["Institute"], "timezone.name": ["Asia/Taipei"], "quota-cpu": ["0"]}
    return {
        "realm": "primehub",
        "enabled": True,
        "adminEventsEnabled": True,
        "passwordPolicy": "hashAlgorithm(pbkdf2-sha256) and hashIterations(1000)",
        "roles": {"realm": [{"name": role} for role in roles]},
        "groups": [
            {
                "id": EVERYONE,
                "name": "everyone",
                "realmRoles": ["site:img:old-base"],
                "attributes": site,
            },
            {"name": "Lab_A", "realmRoles": lab_roles, "attributes": LAB},
        ],
        "defaultGroups": ["/everyone"],
        "clients": [console | {"directAccessGrantsEnabled": True}],
        "users": [
            person("phadmin", **admin),
            person("lead", "/Lab_A"),
            {
                "username": "service-account-admin-ui",
                "enabled": True,
                "serviceAccountClientId": "admin-ui",
                **admin,
            },
        ],
    }


@pytest.fixture(scope="module")
async def site(stack, kube, http, tmp_path_factory):
    await Realm(http, stack.env | {"KEYCLOAK_REALM": ""}).call("POST", body=primehubs_realm())
    for (kind, name), spec in RESOURCES.items():
        resource, metadata = primehub_resource(kind), {"name": name, "namespace": "hub"}
        await kube.create(resource, {**resource.header, "metadata": metadata, "spec": spec})
    login = {".dockerconfigjson": '{"auths": {"example.com": {"auth": "cm9ib3Q6cGE6c3M="}}}'}
    secret = {"type": "kubernetes.io/dockerconfigjson", "stringData": login}
    await kube.create(
        SECRETS, {**SECRETS.header, "metadata": {"name": "image-old", "namespace": "hub"}, **secret}
    )

    folder = tmp_path_factory.mktemp("switched")
    server = Server(http, stack.env, folder, stack.site.ports.choose("switched"))
    await server.ensure(
        database_url=f"sqlite:///{folder}/moorage.db",
        keycloak_realm="primehub",
        keycloak_client_id="admin-ui",
        keycloak_client_secret=CLIENT_SECRET,
        everyone_group=EVERYONE,
        role_prefix="site",
        shared_secret=SHARED_SECRET,
    )

    async def sign_in(name, token="access_token"):
        form = {"grant_type": "password", "client_id": "admin-ui", "client_secret": CLIENT_SECRET}
        form |= {"username": name, "password": name, "scope": "offline_access"}
        endpoint = f"{stack.env['KEYCLOAK_URL']}/realms/primehub/protocol/openid-connect/token"
        return Api(http, server.url, (await http.post(endpoint, data=form)).json()[token])

    yield sign_in
    await server.stop()


async def test_grants_quotas_and_admins_are_all_there(site):
    admin, lead = await site("phadmin"), await site("lead", "refresh_token")
    me = await lead.field(
        """{ me { isAdmin apiTokenCount effectiveGroups {
          name displayName admins quotaCpu quotaGpu quotaMemory projectQuotaMemory
          sharedVolumeCapacity mlflow { trackingEnvs { value } }
          instanceTypes { name gpuLimit gpuResourceName global }
          images { name global useImagePullSecret } datasets { name writable } } } }"""
    )
    assert me == {
        "isAdmin": False,
        "apiTokenCount": 1,
        "effectiveGroups": [
            {
                "name": "Lab_A",
                "displayName": "Lab Ä",
                "admins": "lead",
                "quotaCpu": 0.5,
                "quotaGpu": 0,
                "quotaMemory": None,
                "projectQuotaMemory": 2.5,
                "sharedVolumeCapacity": 20,
                "mlflow": {"trackingEnvs": [{"value": "a=b"}]},
                "instanceTypes": [
                    {
                        "name": "old-amd",
                        "gpuLimit": 2,
                        "gpuResourceName": "amd.com/gpu",
                        "global": False,
                    }
                ],
                "images": [{"name": "old-base", "global": True, "useImagePullSecret": "image-old"}],
                "datasets": [{"name": "old-files", "writable": True}],
            }
        ],
    }
    assert await admin.execute(
        """{ users { username isAdmin } system { org { name } timezone { name offset } }
          secret(where: {id: "image-old"}) { name registryHost username password }
          instanceType(where: {id: "old-gpu"}) { memoryLimit gpuLimit groups { name } } }"""
    ) == {
        "users": [{"username": "lead", "isAdmin": False}, {"username": "phadmin", "isAdmin": True}],
        "system": {"org": {"name": "Institute"}, "timezone": {"name": "Asia/Taipei", "offset": 8}},
        "secret": {
            "name": "old",
            "registryHost": "example.com",
            "username": "robot",
            "password": "******",
        },
        "instanceType": {"memoryLimit": 26, "gpuLimit": 1, "groups": []},
    }
    with refused("EXCEED_QUOTA", "2 amd.com/gpu"):
        [lab] = await admin.field("{ groups { id } }")
        await lead.create("PhJob", groupId=lab["id"], instanceType="old-amd", image="old-base")
    assert await lead.update("Group", lab["id"], "displayName", displayName="Ours") == {
        "displayName": "Ours"
    }


async def test_jupyterhub_reads_a_user_with_the_shared_secret_and_saves_only_variables(
    site, stack, http
):
    lead = await site("lead")
    hub, user_id = lead.with_token(SHARED_SECRET), (await lead.field("{ me { id } }"))["id"]
    user = await hub.read(
        "User", user_id, "groups { name instanceTypes { spec } images { spec global } }"
    )
    assert [group["name"] for group in user["groups"]] == ["Lab_A", "everyone"]
    assert user["groups"][0]["instanceTypes"] == [{"spec": RESOURCES["InstanceType", "old-amd"]}]
    assert await hub.field("{ system { defaultUserVolumeCapacity } }") == {
        "defaultUserVolumeCapacity": 20
    }
    with refused("NOT_AUTH"):
        await hub.update("User", user_id, isAdmin=True)

    # A realm that has come up to Keycloak 26 would drop them without a word.
    with refused("UNAVAILABLE", "unmanaged attributes"):
        await hub.update("User", user_id, predefinedEnvs='{"A": "1"}')
    realm = Realm(http, stack.env | {"KEYCLOAK_REALM": "primehub"})
    profile = await realm.call("GET", "users/profile")
    await realm.call("PUT", "users/profile", profile | {"unmanagedAttributePolicy": "ADMIN_EDIT"})
    await hub.update("User", user_id, predefinedEnvs='{"A": "1"}')
    saved = {"predefinedEnvs": '{"A": "1"}', "email": "lead@example.com"}
    await until(lambda: hub.read("User", user_id, "predefinedEnvs email"), saved)
