"""What the chart renders, and which values it refuses. These need Helm, but no cluster."""

import asyncio
import base64
import json
import tomllib

import pytest
import yaml

from graphql_api.app.settings import Settings
from graphql_api.devstack.simulator.environment import expand
from graphql_api.install.cluster import (
    access_rules,
    custom_resource_definitions,
    guard_manifests,
    uai_manifests,
    viewers_role,
)
from tests.support.commands import CHART, ROOT, by_kind, helm, package

pytestmark = pytest.mark.stack

LEAST = {
    "image": {"repository": "example.com/moorage"},
    "keycloak": {"url": "https://keycloak.example.com", "clientSecret": {"name": "moorage"}},
    "database": {"urlSecret": {"name": "moorage"}},
}
REFUSED = {
    "replica=3": "'replica' not allowed",
    "ingress.enable=true": "'enable' not allowed",
    "image.repository=": "/image/repository",
    "keycloak.url=keycloak:8080": "/keycloak/url",
    "keycloak.clientSecret.value=text": "'value' not allowed",
    "database.urlSecret.name=": "/database/urlSecret/name",
    "database.sqliteClaim=data,replicas=1": "/database/urlSecret/name",
    "database.sqliteClaim=data,database.urlSecret.name=": "/replicas",
    "ingress.enabled=true": "/publicUrl",
    "publicUrl=https://example.com/moorage": "/publicUrl",
    "publicUrl=http://example.com,ingress.tlsSecret=tls": "/publicUrl",
    "ingress.paths={/metrics}": "/ingress/paths/0",
    "disruptionBudget.maxUnavailable=0": "/disruptionBudget/maxUnavailable",
    "crds.install=false,crds.takeOver=true": "/crds/install",
    "metrics.scrapeAnnotations=true,metrics.serviceMonitor.enabled=true": "/metrics/scrapeAnn",
    "guard.port=8080": "guard.port and port must differ",
    "guard.certificate.secret=own": "/guard/certificate/authority",
    "guard.certificate.authority=text": "/guard/certificate/authority",
    "guard.certificate.secret=own,guard.certificate.certManager=true": "/certificate/certManager",
    "settings.MOORAGE_GUARD_KEY=/key": "/settings/MOORAGE_GUARD_KEY",
    "broker.enabled=true,broker.tokenSecret.name=a": "/broker/class",
    "broker.enabled=true,broker.class=a": "/broker/tokenSecret/name",
    "broker.settings.MOORAGE_BROKER_TOKEN=text": "'MOORAGE_BROKER_TOKEN' not allowed",
    "podGroups.kind=kueue": "/podGroups/kind",
    "settings.RETRIES=1": "'RETRIES' not allowed",
    "settings.MOORAGE_PORT=9000": "/settings/MOORAGE_PORT",
    "secretSettings.MOORAGE_SHARED_SECRET=text": "/secretSettings/MOORAGE_SHARED_SECRET",
    "extraEnv[0].name=MOORAGE_SHARED_SECRET": "/extraEnv/0/name",
    "settings.MOORAGE_X=1,secretSettings.MOORAGE_X.name=a,secretSettings.MOORAGE_X.key=b": "both",
} | {
    f"settings.MOORAGE_{name.upper()}=text": f"/settings/MOORAGE_{name.upper()}"
    for name, field in Settings.model_fields.items()
    if "SecretStr" in str(field.annotation)
}


async def render(*flags, chart=CHART, **values):
    return by_kind(await helm("template", "moorage", chart, *flags, values=LEAST | values))


def pod_of(objects):
    return objects["Deployment"][0]["spec"]["template"]


async def test_typos_impossible_mixes_and_plain_secrets_are_refused_by_name():
    attempts = (
        helm("template", CHART, f"--set={each}", values=LEAST, status=1) for each in REFUSED
    )
    answers = dict(zip(REFUSED, await asyncio.gather(*attempts), strict=True))
    assert {each: said for each, said in answers.items() if REFUSED[each] not in said} == {}


async def test_the_package_has_the_definitions_and_rules_of_the_local_cluster(tmp_path):
    await helm("lint", "--strict", CHART, values=LEAST)
    objects = await render(chart=await package(CHART, tmp_path))

    definitions = objects["CustomResourceDefinition"]
    assert {each["metadata"]["name"]: each["spec"] for each in definitions} == {
        each["metadata"]["name"]: each["spec"] for each in custom_resource_definitions()
    }
    [viewers] = (each for each in objects["ClusterRole"] if "viewers" in each["metadata"]["name"])
    assert viewers["rules"] == viewers_role()["rules"]
    assert viewers["metadata"]["labels"].items() >= viewers_role()["metadata"]["labels"].items()
    roles = [each for each in (*objects["Role"], *objects["ClusterRole"]) if each is not viewers]
    rules = access_rules()
    assert {role["metadata"].get("namespace"): role["rules"] for role in roles} == {
        "hub": rules["catalog"],
        "kube-system": rules["quota"],
        None: rules["cluster"],
    }
    for local in uai_manifests():
        name = local["metadata"]["name"]
        [rendered] = (each for each in objects[local["kind"]] if each["metadata"]["name"] == name)
        assert rendered == local | {"metadata": rendered["metadata"]}
    for kept in (*definitions, *objects["Namespace"], *objects["PriorityClass"]):
        assert kept["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert [secret["type"] for secret in objects["Secret"]] == ["kubernetes.io/tls"]
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod_of(objects)["spec"]["containers"][0]["image"] == f"example.com/moorage:{version}"


async def test_any_setting_reaches_the_server_as_it_was_written():
    nested = {"a": [1, "$(HOME) $$ <é>"], "b": None}
    settings = {"MOORAGE_A": 31536000, "MOORAGE_B": False, "MOORAGE_C": 0, "MOORAGE_D": 'a: "$$"\n'}
    reference = {"name": "primehub", "key": "shared"}
    objects = await render(
        settings=settings | {"MOORAGE_E": [nested]},
        secretSettings={"MOORAGE_SHARED_SECRET": reference},
        podGroups={"kind": "coscheduling", "scheduler": "second"},
    )

    env = {each["name"]: each for each in pod_of(objects)["spec"]["containers"][0]["env"]}
    *scalars, listed = (expand(env[f"MOORAGE_{x}"]["value"], {"HOME": "/"}) for x in "ABCDE")
    assert scalars == ["31536000", "false", "0", 'a: "$$"\n']
    assert json.loads(listed) == [nested]
    assert env["MOORAGE_SHARED_SECRET"]["valueFrom"] == {"secretKeyRef": reference}
    assert env["MOORAGE_POD_GROUPS"]["value"] == "coscheduling"
    assert env["MOORAGE_POD_GROUP_SCHEDULER"]["value"] == "second"


async def test_the_ingress_leaves_the_metrics_to_a_scraper_inside():
    objects = await render(
        "--set=metrics.serviceMonitor.enabled=true",
        publicUrl="https://Moorage.example.com:8443/",
        ingress={"enabled": True, "tlsSecret": "tls"},
    )

    ingress = objects["Ingress"][0]["spec"]
    assert ingress["tls"] == [{"hosts": ["moorage.example.com"], "secretName": "tls"}]
    routes = {each["path"]: each["pathType"] for each in ingress["rules"][0]["http"]["paths"]}
    assert routes == {"/api": "Prefix", "/oidc/auth-flow": "Prefix", "/": "Exact"}
    selector = objects["ServiceMonitor"][0]["spec"]["selector"]["matchLabels"]
    assert selector.items() <= objects["Service"][0]["metadata"]["labels"].items()


async def test_sqlite_has_one_pod_at_a_time_on_its_claim():
    objects = await render(replicas=1, database={"sqliteClaim": "data"})

    assert objects["Deployment"][0]["spec"]["strategy"] == {"type": "Recreate"}
    spec = pod_of(objects)["spec"]
    assert {"name": "database", "persistentVolumeClaim": {"claimName": "data"}} in spec["volumes"]
    for container in (*spec["initContainers"], *spec["containers"]):
        mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
        url = f"sqlite:///{mounts['database']}/moorage.db"
        assert {"name": "MOORAGE_DATABASE_URL", "value": url} in container["env"]


async def test_the_guard_is_that_of_the_local_cluster_behind_a_service_of_its_own():
    objects = await render("--namespace=moorage-system", service={"type": "LoadBalancer"})

    [secret], (public, inner) = objects["Secret"], objects["Service"]
    assert [port["name"] for port in public["spec"]["ports"]] == ["http"]
    assert "type" not in inner["spec"]
    [port], [server] = inner["spec"]["ports"], pod_of(objects)["spec"]["containers"]
    assert {"name": port["targetPort"], "containerPort": port["port"]} in server["ports"]
    place = {"namespace": "moorage-system", "name": inner["metadata"]["name"], "port": port["port"]}
    for local in guard_manifests("", base64.b64decode(secret["data"]["tls.crt"])):
        for webhook in local.get("webhooks", ()):
            webhook["clientConfig"]["service"] = place | {
                "path": webhook["clientConfig"].pop("url")
            }
        name = local.pop("metadata")["name"]
        [rendered] = (each for each in objects[local["kind"]] if each["metadata"]["name"] == name)
        assert rendered == local | {"metadata": rendered["metadata"]}
    assert not objects["Job"][0]["spec"]["template"]["metadata"]["labels"]


async def test_operators_can_be_added_and_the_usual_ones_left_out():
    objects = await render(guard={"operators": ["ml:ray"], "usualOperators": False})

    trusted = ["ml:ray", "system:serviceaccount:kube-system:job-controller"]
    listed = json.dumps([*trusted, "system:kube-controller-manager"], separators=(",", ":"))
    for kind in ("MutatingWebhookConfiguration", "ValidatingAdmissionPolicy"):
        assert f"username in {listed}" in str(objects[kind])


async def test_a_certificate_from_elsewhere_renders_the_same_each_time():
    def parts(objects):
        [webhooks], volumes = objects["MutatingWebhookConfiguration"], pod_of(objects)["spec"]
        [secret] = (each["secret"]["secretName"] for each in volumes["volumes"] if "secret" in each)
        assert "Secret" not in objects
        return secret, webhooks["metadata"], webhooks["webhooks"][0]["clientConfig"]

    authority = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    own = await render(guard={"certificate": {"secret": "own", "authority": authority}})
    secret, _, client = parts(own)
    assert (secret, base64.b64decode(client["caBundle"]).decode()) == ("own", authority)

    issued = await render("--namespace=ops", guard={"certificate": {"certManager": True}})
    (secret, metadata, client), [wanted] = parts(issued), issued["Certificate"]
    assert "caBundle" not in client
    source = metadata["annotations"]["cert-manager.io/inject-ca-from"]
    assert source == f"ops/{wanted['metadata']['name']}"
    assert wanted["spec"]["secretName"] == secret
    assert wanted["spec"]["dnsNames"] == [f"{client['service']['name']}.ops.svc"]
    assert wanted["spec"]["issuerRef"]["name"] == issued["Issuer"][0]["metadata"]["name"]


@pytest.mark.parametrize(
    "flag", ["--set=guard.enabled=false", "--set=guard=null", "--kube-version=1.29.9"]
)
async def test_there_is_no_guard_if_it_is_off_unknown_or_too_new_for_the_cluster(flag):
    objects = await render(flag)

    assert not {"MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "Job"} & set(objects)
    assert "guard" not in str([objects["Deployment"], objects["Service"]]).lower()


async def test_the_broker_has_a_token_a_host_key_and_nothing_else_of_the_servers():
    broker = {"enabled": True, "class": "login", "tokenSecret": {"name": "given"}}
    broker |= {"hostKeySecret": {"name": "own"}}
    broker |= {"settings": {"MOORAGE_BROKER_FAILURES_PER_MINUTE": 0, "MOORAGE_BROKER_HOST": "::"}}
    objects = await render("--namespace=ops", broker=broker, guard={"enabled": False})

    pods, services = (
        {each["metadata"]["name"]: each["spec"] for each in objects[kind]}
        for kind in ("Deployment", "Service")
    )
    pod = pods["moorage-broker"]["template"]
    selectors = {name: each["selector"].items() for name, each in services.items()}
    assert [name for name in selectors if selectors[name] <= pod["metadata"]["labels"].items()] == [
        "moorage-broker"
    ]
    assert services["moorage-broker"]["externalTrafficPolicy"] == "Local"
    assert pod["metadata"]["labels"]["moorage.dev/broker"] == "true"
    assert "serviceAccountName" not in pod["spec"]
    assert pod["spec"]["automountServiceAccountToken"] is False
    mounted = {each["secret"]["secretName"] for each in pod["spec"]["volumes"] if "secret" in each}
    assert (mounted, "Secret" in objects) == ({"given", "own"}, False)
    assert {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]} == {
        "MOORAGE_BROKER_API_URL": "http://moorage.ops.svc:80",
        "MOORAGE_BROKER_CLASS": "login",
        "MOORAGE_BROKER_FAILURES_PER_MINUTE": "0",
        "MOORAGE_BROKER_HOST": "::",
        "MOORAGE_BROKER_HOST_KEY_FILE": "/etc/moorage/ssh/host-key",
        "MOORAGE_BROKER_TOKEN_FILE": "/etc/moorage/token/token",
    }


def test_the_manual_names_every_value():
    manual = (ROOT / "docs/install.md").read_text()
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert [name for name in values if f"`{name}" not in manual] == []
