"""What Moorage needs in Keycloak: the parts, and a new realm that is made of them."""

import json
from collections.abc import Sequence

from graphql_api.base.documents import Document
from graphql_api.identity.model import ADMIN_CLIENT

REALM = "moorage"
AUDIENCE = "moorage"
SERVER_CLIENT = "moorage"
CLI_CLIENT = "moorage-cli"
PLAYGROUND_CLIENT = "moorage-playground"
EVERYONE = "everyone"
SERVER_ROLES = ("manage-realm", "manage-users", "view-events", "view-clients")
# Unless told otherwise, Keycloak drops all attributes of a user that its profile does not list.
ATTRIBUTE_POLICY = "ADMIN_EDIT"

_ADMIN_EVENT_SECONDS = 7 * 24 * 3600


def realm_document(*, client_secret: str, origins: Sequence[str]) -> Document:
    """`origins` are where browsers reach Moorage, such as "https://moorage.example.com"."""
    scope = audience_scope(AUDIENCE)
    return {
        "realm": REALM,
        "displayName": "Moorage",
        "enabled": True,
        # Moorage follows admin events to hear of changes made in Keycloak's console.
        "adminEventsEnabled": True,
        "attributes": {
            "adminEventsExpiration": str(_ADMIN_EVENT_SECONDS),
            # Without this, a realm that brings a scope of its own gets no built-in ones.
            "CreateDefaultClientScopes": "true",
        },
        "groups": [{"name": EVERYONE}],
        "defaultGroups": [f"/{EVERYONE}"],
        "clientScopes": [scope],
        "defaultDefaultClientScopes": [scope["name"]],
        "clients": [
            server_client(SERVER_CLIENT, origins) | {"secret": client_secret},
            cli_client(),
            playground_client(PLAYGROUND_CLIENT, origins),
        ],
        "users": [_server_account()],
        "components": {"org.keycloak.userprofile.UserProfileProvider": [_user_profile()]},
    }


def audience_scope(audience: str) -> Document:
    mapper = {
        "name": "audience",
        "protocol": "openid-connect",
        "protocolMapper": "oidc-audience-mapper",
        "config": {
            "included.custom.audience": audience,
            "access.token.claim": "true",
            "introspection.token.claim": "true",
            "id.token.claim": "false",
        },
    }
    return {
        "name": f"{audience}-audience",
        "description": "Makes a client's access tokens valid at Moorage.",
        "protocol": "openid-connect",
        "attributes": {"include.in.token.scope": "false", "display.on.consent.screen": "false"},
        "protocolMappers": [mapper],
    }


def server_client(client_id: str, origins: Sequence[str]) -> Document:
    return _client(client_id, "Moorage server") | {
        "publicClient": False,
        "serviceAccountsEnabled": True,
        # For `primehub config generate-token`.
        "standardFlowEnabled": True,
        "redirectUris": [f"{origin}/oidc/auth-flow/callback" for origin in origins],
    }


def cli_client() -> Document:
    return _client(CLI_CLIENT, "Moorage command line") | {
        "attributes": {"oauth2.device.authorization.grant.enabled": "true"}
    }


def playground_client(client_id: str, origins: Sequence[str]) -> Document:
    return _client(client_id, "Moorage playground") | {
        "standardFlowEnabled": True,
        "redirectUris": [f"{origin}/*" for origin in origins],
        "webOrigins": list(origins),
        "attributes": {"pkce.code.challenge.method": "S256", "post.logout.redirect.uris": "+"},
    }


def _client(client_id: str, name: str) -> Document:
    """A public client with every flow switched off."""
    return {
        "clientId": client_id,
        "name": name,
        "protocol": "openid-connect",
        "publicClient": True,
        "standardFlowEnabled": False,
        "directAccessGrantsEnabled": False,
    }


def _server_account() -> Document:
    return {
        "username": f"service-account-{SERVER_CLIENT}",
        "enabled": True,
        "serviceAccountClientId": SERVER_CLIENT,
        "clientRoles": {ADMIN_CLIENT: list(SERVER_ROLES)},
    }


def _user_profile() -> Document:
    """Keycloak's usual fields, and room for others."""
    person_name = {"length": {"max": 255}, "person-name-prohibited-characters": {}}
    validations: dict[str, Document] = {
        "username": {
            "length": {"min": 3, "max": 255},
            "username-prohibited-characters": {},
            "up-username-not-idn-homograph": {},
        },
        "email": {"length": {"max": 255}, "email": {}},
        "firstName": person_name,
        "lastName": person_name,
    }
    attributes = [
        {
            "name": name,
            "displayName": f"${{{name}}}",
            "validations": rules,
            "permissions": {"view": ["admin", "user"], "edit": ["admin", "user"]},
        }
        for name, rules in validations.items()
    ]
    profile = {"attributes": attributes, "unmanagedAttributePolicy": ATTRIBUTE_POLICY}
    return {
        "providerId": "declarative-user-profile",
        "config": {"kc.user.profile.config": [json.dumps(profile)]},
    }
