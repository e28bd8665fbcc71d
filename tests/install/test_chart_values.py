"""What the chart renders, and which values it refuses. These need Helm, but no cluster."""

import asyncio
import json
import tomllib

import pytest
import yaml

from graphql_api.app.settings import Settings
from graphql_api.devstack.simulator.environment import expand
from graphql_api.install.cluster import access_rules, custom_resource_definitions, viewers_role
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
    for kept in (*definitions, *objects["Namespace"]):
        assert kept["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert "Secret" not in objects
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod_of(objects)["spec"]["containers"][0]["image"] == f"example.com/moorage:{version}"


async def test_any_setting_reaches_the_server_as_it_was_written():
    nested = {"a": [1, "$(HOME) $$ <é>"], "b": None}
    settings = {"MOORAGE_A": 31536000, "MOORAGE_B": False, "MOORAGE_C": 0, "MOORAGE_D": 'a: "$$"\n'}
    reference = {"name": "primehub", "key": "shared"}
    objects = await render(
        settings=settings | {"MOORAGE_E": [nested]},
        secretSettings={"MOORAGE_SHARED_SECRET": reference},
    )

    env = {each["name"]: each for each in pod_of(objects)["spec"]["containers"][0]["env"]}
    *scalars, listed = (expand(env[f"MOORAGE_{x}"]["value"], {"HOME": "/"}) for x in "ABCDE")
    assert scalars == ["31536000", "false", "0", 'a: "$$"\n']
    assert json.loads(listed) == [nested]
    assert env["MOORAGE_SHARED_SECRET"]["valueFrom"] == {"secretKeyRef": reference}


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


def test_the_manual_names_every_value():
    manual = (ROOT / "docs/install.md").read_text()
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert [name for name in values if f"`{name}" not in manual] == []
