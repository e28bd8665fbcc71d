"""What `export` writes, `apply` restores on an empty site, and a second `apply` changes nothing."""

import asyncio
import contextlib
import json
from pathlib import Path

import pytest
import yaml

from graphql_api.backends.resources import CLAIMS, NAMESPACES, Resource
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.devstack.local_realm import local_realm
from graphql_api.identity.namespaces import namespace_manifest
from tests.support.api import Api
from tests.support.realm import Realm
from tests.support.server import Server, sqlite_bytes
from tests.support.waiting import until
from tests.support.world import TREES, unique

EXAMPLE = (Path(__file__).parents[2] / "examples/site.yaml").read_text()
# Every secret has "hush" in it.
MORE = """
---
apiVersion: v1
kind: Namespace
metadata: {name: robotics, labels: {billing: "010"}}
---
apiVersion: primehub.io/v1alpha1
kind: Dataset
metadata: {name: keys, annotations: {example.com/copy: '{"TOKEN": "hush"}'}}
spec: {type: env, variables: {TOKEN: hush-variable}}
---
apiVersion: primehub.io/v1alpha1
kind: Dataset
metadata: {name: code}
spec: {type: git, displayName: "no", url: "https://ci:hush@git.example.com/code#main"}
---
apiVersion: moorage.dev/v1alpha1
kind: User
metadata: {name: deputy}
spec: {isAdmin: true, enabled: false, firstName: Zoë}
---
apiVersion: moorage.dev/v1alpha1
kind: Group
metadata: {name: Équipe_B}
spec:
  quotaCpu: 500m
  quotaMemory: 0.1
  enabledSharedVolume: true
  sharedVolumeCapacity: 2
  homeSymlink: false
  trackingUri: https://mlflow.example.com/?token=hush
  trackingEnvs: [{name: PASSWORD, value: hush-mlflow}]
  members: [deputy]
  datasets: [keys, code]
"""
RBAC = [
    Resource("rbac.authorization.k8s.io/v1", kind, f"{kind.lower()}s")
    for kind in ("Role", "RoleBinding")
]


@contextlib.asynccontextmanager
async def empty_site(stack, kube, http, folder):
    """A server with a new realm, a new catalogue namespace and a new database."""
    name, password = unique("site"), stack.env["MOORAGE_ADMIN_PASSWORD"]
    secret = stack.env["MOORAGE_KEYCLOAK_CLIENT_SECRET"]
    document = json.dumps(local_realm(client_secret=secret, admin_password=password))
    document = json.loads(document.replace("default-roles-moorage", f"default-roles-{name}"))
    realms = Realm(http, stack.env | {"KEYCLOAK_REALM": ""})
    await realms.call("POST", body=document | {"realm": name})
    await kube.create(NAMESPACES, namespace_manifest(name))
    for resource in RBAC:
        for each in (await kube.list(resource, "hub"))[0]:
            metadata = {"name": each["metadata"]["name"], "namespace": name}
            await kube.create(resource, {**each, **resource.header, "metadata": metadata})
    env = stack.env | {"KEYCLOAK_REALM": name, "MOORAGE_KEYCLOAK_REALM": name}
    realm, server = Realm(http, env), Server(http, env, folder, stack.site.ports.choose(name))
    try:
        await server.ensure(database_url=f"sqlite:///{folder / name}.db", catalog_namespace=name)
        yield Api(http, server.url, await realm.sign_in("admin", password)), realm, name
    finally:
        await server.stop()
        await realm.call("DELETE")
    assert " ERROR " not in server.log.read_text()


async def outcomes(admin, text, **options):
    return {each["outcome"] for each in (await admin.apply(text, **options))["objects"]}


def objects(text):
    return [each for each in yaml.safe_load_all(text) if each]


async def test_an_export_restores_an_empty_site(world, stack, kube, http, tmp_path):
    datasets = primehub_resource("Dataset")
    async with empty_site(stack, kube, http, tmp_path) as (admin, realm, catalogue):
        await admin.apply(EXAMPLE + MORE)
        await admin.execute(
            'mutation { createServiceAccount(group: "robotics", name: "ci") { id } }'
        )
        # What only kubectl and Keycloak's console can do.
        await kube.patch(datasets, catalogue, "recordings", {"spec": {"theirs": "hush"}})
        broken = {"metadata": {"name": "broken", "namespace": catalogue}, "spec": {"type": "hush"}}
        await kube.create(datasets, {**datasets.header, **broken})
        await until(lambda: realm.has_role("ds:broken"), True)
        odd = {"quota-gpu": ["many"], "moorage-queue": ["gone"], "admins": ["departed"]}
        await realm.call("POST", "groups", {"name": "odd", "attributes": odd})
        [group] = await realm.call("GET", "groups", search="odd")
        await realm.grant("ds:broken", group["id"])
        await until(
            lambda: admin.read("Group", group["id"], "datasets { name }"),
            lambda g: g and g["datasets"],
        )

        text = await admin.field("{ export }")

        assert "hush" not in text
        for left_out in (
            'Dataset "broken": all of it',
            'Dataset "code": the credentials in spec.url',
            'Dataset "keys": spec.variables',
            'Dataset "recordings": spec.theirs',
            'Group "odd": spec.quotaGpu',
            'Group "odd": spec.queue',
            'Group "robotics": the service account "ci"',
            'Group "Équipe_B": spec.trackingEnvs',
        ):
            assert f"# Left out of {left_out}" in text
        assert await outcomes(admin, text) == {"UNCHANGED"}
        # Nor does a change to the same objects erase what is left out.
        renamed = objects(text)
        for each in renamed:
            if each["kind"] in ("Dataset", "Group"):
                each["spec"]["displayName"] = "Renamed"
        await admin.apply(json.dumps(renamed))
        stored = json.dumps(
            [
                await kube.list(datasets, catalogue),
                await realm.call("GET", "groups", briefRepresentation="false"),
            ]
        )
        for kept in (
            "hush-variable",
            "ci:hush@",
            '"theirs"',
            "token=hush",
            "hush-mlflow",
            "ds:broken",
        ):
            assert kept in stored
        journal = sqlite_bytes({"sqlite": f"sqlite:///{tmp_path / catalogue}.db"})
        assert b"hush-variable" not in journal
        assert b"hush-mlflow" not in journal

    await kube.request("DELETE", TREES.path("kube-system", "elasticquotatree"))
    await kube.request("DELETE", NAMESPACES.path(None, "robotics"))
    async with empty_site(stack, kube, http, tmp_path) as (admin, realm, catalogue):
        await until(lambda: kube.get(NAMESPACES, None, "robotics"), None)
        restored = await admin.apply(text)

        existing = {each["name"] for each in restored["objects"] if each["outcome"] != "CREATED"}
        assert existing == {"admin", "everyone"}
        again = await admin.field("{ export }")
        assert objects(again) == objects(text.replace("***@", "").replace("?token=***", ""))
        assert await outcomes(admin, text) == await outcomes(admin, EXAMPLE) == {"UNCHANGED"}
        claims, _version = await kube.list(CLAIMS, catalogue)
        sizes = sorted(claim["spec"]["resources"]["requests"]["storage"] for claim in claims)
        assert sizes == ["25Gi", "2Gi", "50Gi"]
        holders = await asyncio.gather(*map(realm.holders, ("ds:rw:recordings", "img:notebook")))
        assert holders == [{"robotics"}, {"everyone"}]
        users = await admin.field("{ users { username isAdmin enabled volumeCapacity } }")
        assert [tuple(user.values()) for user in users] == [
            ("admin", True, True, None),
            ("deputy", True, False, None),
            ("lab-lead", False, True, 40),
            ("lab-student", False, True, None),
        ]


@pytest.mark.on_leftovers
async def test_whatever_a_site_has_gathered_its_export_changes_nothing(world):
    await world.leaf(await world.team(), max={"cpu": "1500m"})
    text = await world.admin.field("{ export }")
    assert await outcomes(world.admin, text, dry_run=True) == {"UNCHANGED"}
