"""The rights that `install` describes, as the real API server and Keycloak apply them."""

from pathlib import Path
from uuid import uuid4

import httpx
import jwt
import pytest

from graphql_api.backends.kube import Kube

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
async def moorage_kube(stack):
    client = await Kube.connect(Path(stack.env["MOORAGE_KUBECONFIG"]))
    yield client
    await client.aclose()


@pytest.fixture
def keycloak(stack):
    with httpx.Client(base_url=stack.env["KEYCLOAK_URL"], trust_env=False, timeout=60) as client:
        yield client


def access_token(keycloak, **form):
    response = keycloak.post("/realms/moorage/protocol/openid-connect/token", data=form)
    return response.raise_for_status().json()["access_token"]


@pytest.mark.parametrize(
    ("verb", "group", "resource", "namespace", "allowed"),
    [
        ("create", "primehub.io", "instancetypes", "hub", True),
        ("create", "primehub.io", "instancetypes", "default", False),
        ("patch", "scheduling.sigs.k8s.io", "elasticquotatrees", "kube-system", True),
        ("create", "", "pods", "any", True),
        ("list", "", "secrets", "default", False),
        ("patch", "", "nodes", "", False),
        ("delete", "", "namespaces", "", False),
        ("create", "rbac.authorization.k8s.io", "rolebindings", "hub", False),
    ],
)
async def test_moorage_is_no_cluster_administrator(
    moorage_kube, verb, group, resource, namespace, allowed
):
    question = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    review = await moorage_kube.request(
        "POST",
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        body={"spec": {"resourceAttributes": question}},
    )
    assert review["status"]["allowed"] is allowed


def test_a_client_made_later_gets_the_audience_and_the_usual_claims(stack, keycloak):
    admin = access_token(
        keycloak,
        grant_type="password",
        client_id="moorage-cli",
        username="admin",
        password=stack.env["MOORAGE_ADMIN_PASSWORD"],
    )
    headers = {"Authorization": f"Bearer {admin}"}
    name = f"robot-{uuid4().hex}"
    client = {"clientId": name, "secret": "secret", "serviceAccountsEnabled": True}
    created = keycloak.post("/admin/realms/moorage/clients", json=client, headers=headers)
    token = access_token(
        keycloak, grant_type="client_credentials", client_id=name, client_secret="secret"
    )
    keycloak.delete(created.headers["Location"], headers=headers).raise_for_status()

    claims = jwt.decode(token, options={"verify_signature": False})
    assert "moorage" in claims["aud"]
    assert claims.keys() >= {"sub", "preferred_username", "realm_access"}


@pytest.mark.parametrize(
    ("origin", "status"),
    [("http://127.0.0.1:8123", 200), ("http://localhost:9000", 200), ("http://x.invalid", 400)],
)
def test_the_playground_signs_in_from_any_loopback_port_only(keycloak, origin, status):
    query = {
        "client_id": "moorage-playground",
        "response_type": "code",
        "redirect_uri": f"{origin}/api/graphql",
        "code_challenge": "c" * 43,
        "code_challenge_method": "S256",
    }
    response = keycloak.get("/realms/moorage/protocol/openid-connect/auth", params=query)
    assert response.status_code == status
