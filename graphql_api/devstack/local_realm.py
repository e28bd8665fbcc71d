"""The production realm, plus the conveniences that suit only a cluster on one's own machine."""

from graphql_api.base.documents import Document
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.install.realm import (
    CLI_CLIENT,
    EVERYONE,
    PLAYGROUND_CLIENT,
    REALM,
    realm_document,
)

ADMIN_USER = "admin"

# An import that lists any required action gets only those listed. VERIFY_PROFILE is off because it
# denies tokens to users who lack an email address or a name.
_REQUIRED_ACTIONS = {
    "CONFIGURE_TOTP": ("Configure OTP", True),
    "UPDATE_PASSWORD": ("Update Password", True),
    "UPDATE_PROFILE": ("Update Profile", True),
    "VERIFY_EMAIL": ("Verify Email", True),
    "VERIFY_PROFILE": ("Verify Profile", False),
}


def local_realm(*, client_secret: str, admin_password: str, name: str = REALM) -> Document:
    # Keycloak ignores the port when it matches a redirect to loopback, but not a web origin.
    origins = [f"http://{LOOPBACK}", "http://localhost"]
    realm = realm_document(client_secret=client_secret, origins=origins)
    realm["realm"] = name
    clients = {client["clientId"]: client for client in realm["clients"]}
    clients[PLAYGROUND_CLIENT]["webOrigins"] = ["*"]
    clients[CLI_CLIENT]["directAccessGrantsEnabled"] = True
    realm["users"].append(_administrator(name, admin_password))
    realm["requiredActions"] = [
        {"alias": alias, "providerId": alias, "name": title, "enabled": enabled}
        for alias, (title, enabled) in _REQUIRED_ACTIONS.items()
    ]
    # The default hash is slow on purpose, and tests make many users.
    realm["passwordPolicy"] = "hashAlgorithm(pbkdf2-sha256) and hashIterations(1000)"
    return realm


def _administrator(realm: str, password: str) -> Document:
    return {
        "username": ADMIN_USER,
        "enabled": True,
        "credentials": [{"type": "password", "value": password, "temporary": False}],
        "groups": [f"/{EVERYONE}"],
        "realmRoles": [f"default-roles-{realm}"],
        "clientRoles": {"realm-management": ["realm-admin"]},
    }
