"""The chart on the real API server, and a server that has only what the chart gives it."""

import asyncio
import base64
import json
from pathlib import Path

import asyncpg
import asyncssh
import pytest
import yaml
from kubernetes_asyncio.config import incluster_config

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import (
    CLAIMS,
    NAMESPACES,
    NODES,
    PODS,
    SECRETS,
    SERVICES,
    Resource,
)
from graphql_api.base.documents import dig
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.devstack.admin import sign_in
from graphql_api.devstack.cluster_setup import apply, path_of
from graphql_api.devstack.simulator.environment import expand
from graphql_api.devstack.simulator.manifests import simulated_node
from graphql_api.foreign.kinds import JOB
from graphql_api.foreign.marks import GUARDED
from graphql_api.install.cluster import access_rules
from tests.support.api import Api
from tests.support.brokers import Broker
from tests.support.commands import CHART, by_kind, copy_of_chart, helm, moorage, package
from tests.support.realm import Realm
from tests.support.server import QUICK, Server
from tests.support.waiting import until
from tests.support.work import work
from tests.support.world import GPU, World, tree_text, unique
from tests.system import test_main_job as main_job

DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"
)
BERTHS = Resource("tests.moorage.dev/v1", "Berth", "berths")
BUOYS = Resource("tests.moorage.dev/v1", "Buoy", "buoys")
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


class Release:
    """In a namespace that admits only restricted pods, and with a node to itself."""

    def __init__(self, stack, kube):
        self.kube = kube
        self.env = {"KUBECONFIG": stack.env["KUBECONFIG"]}
        self.namespace, self.catalog = unique("release"), unique("catalog")
        self.values = {
            "image": {"repository": "example.com/moorage"},
            "keycloak": {"url": stack.env["KEYCLOAK_URL"], "clientSecret": {"name": "given"}},
            "database": {"urlSecret": {"name": "given"}},
            "catalog": {"namespace": self.catalog},
            "nodeSelector": {"kubernetes.io/hostname": self.namespace},
        }

    async def helm(self, verb, *arguments, **options):
        if verb in ("install", "upgrade"):
            options["values"] = self.values
        place = f"--namespace={self.namespace}"
        return await helm(*verb.split(), "trial", *arguments, place, env=self.env, **options)

    async def objects(self):
        return by_kind(await self.helm("get manifest"))

    async def pods(self):
        return (await self.kube.list(PODS, self.namespace))[0]

    async def environment(self, container):
        """As a kubelet resolves it."""
        env = {}
        for variable in container["env"]:
            if reference := dig(variable, "valueFrom", "secretKeyRef"):
                secret = await self.kube.get(SECRETS, self.namespace, reference["name"])
                env[variable["name"]] = base64.b64decode(secret["data"][reference["key"]]).decode()
            else:
                env[variable["name"]] = expand(variable["value"], env)
        return env

    async def mount(self, pod_spec, container, folder):
        """The container's variables that name a Secret's files, with those files in `folder`."""
        paths = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
        env, mounted = await self.environment(container), {}
        for volume in (each for each in pod_spec["volumes"] if "secret" in each):
            secret = await self.kube.get(SECRETS, self.namespace, volume["secret"]["secretName"])
            for name, content in secret["data"].items():
                (folder / name).write_bytes(base64.b64decode(content))
            path = paths[volume["name"]]
            mounted |= {
                k: v.replace(path, str(folder)) for k, v in env.items() if v.startswith(path)
            }
        return mounted

    async def route_to_loopback(self, service):
        """Nothing serves a cluster address here. The certificate is still checked by its name."""
        spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
        await self.kube.patch(SERVICES, self.namespace, service, {"spec": spec})

    async def play_hook(self, folder):
        """Runs the hook's command as a process, and reports its pod's end as a kubelet does."""

        async def hooks():
            return [each for each in await self.pods() if "job-name" in each["metadata"]["labels"]]

        [pod] = await until(hooks)
        [container] = pod["spec"]["containers"]
        kubeconfig = await self.kubeconfig(pod["spec"]["serviceAccountName"], folder / "hook")
        said = await moorage(*container["args"], env={"MOORAGE_KUBECONFIG": str(kubeconfig)})
        ended, name = {"status": {"phase": "Succeeded"}}, pod["metadata"]["name"]
        await self.kube.patch(PODS, self.namespace, name, ended, subresource="status")
        return said

    async def kubeconfig(self, account, path):
        route = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{account}/token"
        token = (await self.kube.request("POST", route, body={"spec": {}}))["status"]["token"]
        kubeconfig = json.loads(Path(self.env["KUBECONFIG"]).read_text())
        kubeconfig["users"][0]["user"] = {"token": token}
        path.write_text(json.dumps(kubeconfig))
        return path


class TrialRealm(Realm):
    """People sign in through an application that the realm had before Moorage came."""

    async def sign_in(self, username, password):
        return await sign_in(self._http, self.issuer, "portal", username, password)


@pytest.fixture
async def release(stack, kube):
    release = Release(stack, kube)
    name = release.namespace
    metadata = {"name": name, "labels": RESTRICTED}
    await kube.create(NAMESPACES, {**NAMESPACES.header, "metadata": metadata})
    yield release
    await release.helm("uninstall", "--ignore-not-found", "--no-hooks")
    await kube.request("DELETE", PODS.path(name), body={"gracePeriodSeconds": 0})


@pytest.fixture
async def fresh_realm(stack, http):
    name = unique("fresh")
    boss = {
        "username": "boss",
        "enabled": True,
        "credentials": [{"type": "password", "value": "boss"}],
        "clientRoles": {"realm-management": ["realm-admin"]},
    }
    document = {
        "realm": name,
        "enabled": True,
        "passwordPolicy": "hashAlgorithm(pbkdf2-sha256) and hashIterations(1000)",
        "clients": [
            {"clientId": "portal", "publicClient": True, "directAccessGrantsEnabled": True}
        ],
        "users": [boss],
        # So that people need no email address.
        "requiredActions": [{"alias": "VERIFY_PROFILE", "providerId": "VERIFY_PROFILE"}],
    }
    await Realm(http, stack.env | {"KEYCLOAK_REALM": ""}).call("POST", body=document)
    return name


@pytest.fixture
async def empty_database(stack):
    url, name = stack.env["MOORAGE_DATABASE_URL"].replace("+asyncpg", ""), unique("chart")
    connection = await asyncpg.connect(url)
    await connection.execute(f'CREATE DATABASE "{name}"')
    await connection.close()
    return f"{url.rpartition('/')[0]}/{name}"


async def test_the_main_job_runs_on_what_setup_and_the_chart_provide(
    stack, kube, http, release, fresh_realm, empty_database, tmp_path, monkeypatch
):
    port, origin = stack.site.ports.choose("chart"), "https://moorage.example.com"
    await moorage(
        *("setup", f"--url={stack.env['KEYCLOAK_URL']}", f"--realm={fresh_realm}"),
        *(f"--origin={origin}", "--audience-for=portal", f"--secret-file={tmp_path / 'secret'}"),
        env={"KEYCLOAK_ADMIN_PASSWORD": stack.env["KEYCLOAK_ADMIN_PASSWORD"]},
    )
    secrets = {"client-secret": (tmp_path / "secret").read_text(), "database-url": empty_database}
    metadata = {"name": "given", "namespace": release.namespace}
    await kube.create(SECRETS, {**SECRETS.header, "metadata": metadata, "stringData": secrets})
    release.values["keycloak"]["realm"] = fresh_realm
    # The server below runs on this machine, so it listens on loopback. `Server` would add QUICK.
    settings = {f"MOORAGE_{k.upper()}": v for k, v in (QUICK | {"host": "127.0.0.1"}).items()}
    release.values |= {"port": port, "publicUrl": origin, "settings": settings}
    release.values["guard"] = {"port": stack.site.ports.choose("chart-guard")}
    chart = await package(CHART, tmp_path)
    definitions = await versions_of_definitions(kube)

    await kube.create(NODES, simulated_node(release.namespace))
    try:
        notes = await release.helm("install", chart, "--wait", "--timeout=90s")
        assert "instancetypes.primehub.io was there already" in notes
        assert "The guard is on" in notes
        certificates = (await release.objects())["Secret"]
        release.values |= {"ingress": {"enabled": True}, "metrics": {"scrapeAnnotations": True}}
        await release.helm("upgrade", chart, "--wait", "--timeout=90s")
        pods = await until(release.pods, lambda pods: len(pods) == 2)
    finally:
        await kube.request("DELETE", NODES.path(None, release.namespace))
    assert {pod["metadata"]["annotations"]["prometheus.io/port"] for pod in pods} == {str(port)}

    objects = await release.objects()
    assert objects["Secret"] == certificates
    [webhooks] = objects["MutatingWebhookConfiguration"]
    await release.route_to_loopback(webhooks["webhooks"][0]["clientConfig"]["service"]["name"])
    spec = objects["Deployment"][0]["spec"]["template"]["spec"]
    [migration], [container] = spec["initContainers"], spec["containers"]
    assert (spec["enableServiceLinks"], container["args"]) == (False, ["serve"])
    assert container["securityContext"]["readOnlyRootFilesystem"]
    kubeconfig = await release.kubeconfig(spec["serviceAccountName"], tmp_path / "kubeconfig")
    await connect_as_a_pod_does(kubeconfig, tmp_path, monkeypatch)
    await moorage(*migration["args"], env=await release.environment(migration))
    env = await release.environment(container) | {"MOORAGE_KUBECONFIG": str(kubeconfig)}
    env |= await release.mount(spec, container, tmp_path)
    report = await moorage("doctor", env=env, status=None)
    # It also sees any pod that another test's server has left.
    findings = [each for each in report.split("\n\n") if "does not know the pod" not in each]
    assert findings == ["All is well.\n"] or findings[0].startswith("Findings left"), report

    server = Server(http, env, tmp_path, env["MOORAGE_PORT"])
    realm = TrialRealm(http, stack.env | {"KEYCLOAK_REALM": fresh_realm})
    world = World(Api(http, server.url, await realm.sign_in("boss", "boss")), kube, realm, server)
    await server.ensure()
    try:
        assert [group["name"] for group in await realm.call("GET", "default-groups")] == [
            "everyone"
        ]
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert await server.status(container[probe]["httpGet"]["path"][1:]) == 200
        video = {"name": "video", "max": {GPU: 4}, "namespaces": ["video"]}
        tree = tree_text({"name": "root", "children": [{"name": "algorithm", "children": [video]}]})
        await main_job.test_four_p100_jobs_run_and_the_fifth_waits_for_one_to_end(world, tree)
        too_large = await kube.create(JOB.resource, work(JOB.resource, "video", {GPU: 5}))
        assert too_large["spec"]["suspend"]
    finally:
        try:
            await world.clear()
        finally:
            await server.kill()

    data = await data_in(kube, release.catalog)
    assert {kind for kind, _name in data} == {"Namespace", "InstanceType", "Image", CLAIMS.kind}
    try:
        uninstalling = release.helm("uninstall", "--wait", "--timeout=60s")
        _, said = await asyncio.gather(uninstalling, release.play_hook(tmp_path))
        assert "Deleted the MutatingWebhookConfiguration" in said
        assert not (await live(kube, too_large))["spec"]["suspend"]
    finally:
        job = too_large["metadata"]
        await kube.delete(JOB.resource, "video", job["name"], job["uid"])
        await kube.patch(NAMESPACES, None, "video", {"metadata": {"labels": {GUARDED: None}}})
    for each in (each for listed in objects.values() for each in listed):
        assert bool(await live(kube, each)) == (each["kind"] == "Namespace"), each
    assert await data_in(kube, release.catalog) == data
    assert await versions_of_definitions(kube) == definitions


async def test_definitions_are_added_upgraded_kept_and_taken_over(kube, release, tmp_path):
    def chart(*definitions):
        rules = access_rules()
        rules["cluster"].append(rule)
        crds = yaml.safe_dump_all(definitions)
        return copy_of_chart(tmp_path, crds=crds, rules=yaml.safe_dump(rules))

    async def short_names(resource):
        found = await live(kube, definition(resource))
        return found["spec"]["names"].get("shortNames")

    rule = {"apiGroups": ["tests.moorage.dev"], "resources": ["berths"], "verbs": ["list"]}
    release.values |= {"replicas": 0, "guard": {"enabled": False}}
    await kube.create(DEFINITIONS, definition(BUOYS, schema={}, shortNames=["theirs"]))
    first = await package(chart(definition(BERTHS), definition(BUOYS)), tmp_path)
    notes = await release.helm("install", first)
    assert "buoys.tests.moorage.dev was there already" in notes
    assert "drops the fields" in notes
    assert rule in (await live(kube, (await release.objects())["ClusterRole"][0]))["rules"]

    newer = chart(
        *(definition(each, shortNames=[each.kind.lower()[:3]]) for each in (BERTHS, BUOYS))
    )
    await release.helm("upgrade", newer)
    assert (await short_names(BERTHS), await short_names(BUOYS)) == (["ber"], ["theirs"])
    berth = await kube.create(BERTHS, {**BERTHS.header, "metadata": {"name": "one"}})

    await release.helm("uninstall")
    flags = ("--set=crds.takeOver=true", "--take-ownership", "--force-conflicts")
    assert "was there already" not in await release.helm("install", newer, *flags)
    assert await short_names(BUOYS) == ["buo"]

    await release.helm("upgrade", chart(definition(BUOYS)))
    assert (await short_names(BUOYS), await live(kube, berth)) == (None, berth)

    unfit = definition(BERTHS) | {"metadata": {"name": "images.primehub.io"}}
    assert "cannot be used" in await release.helm("upgrade", chart(unfit), status=1)


async def test_the_broker_starts_on_what_the_chart_gives_it_and_keeps_its_key(
    stack, kube, release, tmp_path
):
    metadata = {"name": "given", "namespace": release.namespace}
    given = {**SECRETS.header, "metadata": metadata, "stringData": {"token": "a-token\n"}}
    await kube.create(SECRETS, given)
    broker = {"enabled": True, "class": "login", "tokenSecret": {"name": "given"}}
    release.values |= {"replicas": 0, "guard": {"enabled": False}, "broker": broker}
    await release.helm("install", CHART)
    [first] = (await release.objects())["Secret"]
    await release.helm("upgrade", CHART)
    assert (await release.objects())["Secret"] == [first]

    spec = (await until(release.pods, lambda pods: len(pods) == 2))[0]["spec"]
    [container] = spec["containers"]
    env = await release.environment(container) | await release.mount(spec, container, tmp_path)
    env |= {"MOORAGE_BROKER_HOST": "127.0.0.1", "MOORAGE_BROKER_API_URL": "http://127.0.0.1:1"}
    assert container["args"] == ["broker"]
    port = stack.site.ports.choose("chart-broker")
    running = await Broker(("moorage", "broker"), env, None, port, tmp_path).until_ready()
    try:
        shown = await asyncssh.get_server_host_key("127.0.0.1", running.port, config=None)
    finally:
        await running.stop()
    assert shown == asyncssh.read_private_key(tmp_path / "host-key").convert_to_public()


async def test_a_second_release_leaves_the_guard_to_the_first(kube, release, local_guard):
    theirs = [each for each in local_guard.manifests if each["kind"] == "ValidatingAdmissionPolicy"]
    await apply(kube, theirs)
    try:
        notes = await release.helm("install", CHART, "--dry-run=server")
    finally:
        for manifest in theirs:
            await kube.request("DELETE", path_of(manifest))
    assert "The guard is off, because another Moorage guards this cluster." in notes
    assert "admissionregistration.k8s.io/v1" not in notes


def definition(resource, schema=None, **names):
    group, version = resource.header["apiVersion"].split("/")
    keeping = {"x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", **(keeping if schema is None else schema)}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": resource.kind, "plural": resource.plural, **names},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return {**DEFINITIONS.header, "metadata": {"name": f"{resource.plural}.{group}"}, "spec": spec}


async def live(kube, manifest):
    kind, metadata = manifest["kind"], manifest["metadata"]
    plural = (kind.lower() + ("es" if kind.endswith("s") else "s")).replace("ys", "ies")
    resource = Resource(manifest["apiVersion"], kind, plural)
    found = await kube.get(resource, metadata.get("namespace"), metadata["name"])
    return None if dig(found, "metadata", "deletionTimestamp") else found


async def versions_of_definitions(kube):
    listed, _version = await kube.list(DEFINITIONS)
    return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in listed}


async def data_in(kube, namespace):
    found = [("Namespace", await kube.get(NAMESPACES, None, namespace))]
    for resource in (primehub_resource("InstanceType"), primehub_resource("Image"), CLAIMS):
        found += ((resource.kind, each) for each in (await kube.list(resource, namespace))[0])
    alive = (pair for pair in found if "deletionTimestamp" not in pair[1]["metadata"])
    return {(kind, each["metadata"]["name"]) for kind, each in alive}


async def connect_as_a_pod_does(kubeconfig, folder, monkeypatch):
    """A server outside a pod cannot be given the files that a kubelet mounts. This process can."""
    given = json.loads(kubeconfig.read_text())
    cluster = given["clusters"][0]["cluster"]
    (folder / "token").write_text(given["users"][0]["user"]["token"])
    (folder / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    host, port = cluster["server"].removeprefix("https://").split(":")
    with monkeypatch.context() as patch:
        patch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(folder / "token"))
        patch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(folder / "ca.crt"))
        patch.setenv("KUBERNETES_SERVICE_HOST", host)
        patch.setenv("KUBERNETES_SERVICE_PORT", port)
        own = await Kube.connect(None)
    try:
        assert await own.get(NAMESPACES, None, "default")
    finally:
        await own.aclose()
