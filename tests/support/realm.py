"""Keycloak as its own administrator sees it, with none of Moorage's code in between."""

import time
from urllib.parse import quote

from graphql_api.devstack.admin import sign_in


class Realm:
    def __init__(self, http, env):
        self.issuer = f"{env['KEYCLOAK_URL']}/realms/{env['KEYCLOAK_REALM']}"
        self._http = http
        self._env = env
        self._token, self._signed_in_at = None, 0

    async def call(self, method, path="", body=None, **query):
        """The answer's JSON, or None if there is none or no such thing."""
        env = self._env
        if time.monotonic() - self._signed_in_at > 30:
            self._token = await sign_in(
                self._http,
                f"{env['KEYCLOAK_URL']}/realms/master",
                "admin-cli",
                env["KEYCLOAK_ADMIN"],
                env["KEYCLOAK_ADMIN_PASSWORD"],
            )
            self._signed_in_at = time.monotonic()
        url = f"{env['KEYCLOAK_URL']}/admin/realms/{env['KEYCLOAK_REALM']}/{quote(path)}"
        headers = {"Authorization": f"Bearer {self._token}"}
        response = await self._http.request(
            method, url.rstrip("/"), json=body, params=query, headers=headers
        )
        if response.status_code == 404:
            return None
        return response.json() if response.raise_for_status().content else None

    async def sign_in(self, username, password):
        return await sign_in(self._http, self.issuer, "moorage-cli", username, password)

    async def has_role(self, role):
        return await self.call("GET", f"roles/{role}") is not None

    async def roles(self):
        return {role["name"] for role in await self.call("GET", "roles")}

    async def holders(self, role):
        return {group["name"] for group in await self.call("GET", f"roles/{role}/groups") or ()}

    async def grant(self, role, group_id):
        found = await self.call("GET", f"roles/{role}")
        await self.call("POST", f"groups/{group_id}/role-mappings/realm", [found])

    async def set_admin(self, user_id, is_admin):
        [client] = await self.call("GET", "clients", clientId="realm-management")
        role = await self.call("GET", f"clients/{client['id']}/roles/realm-admin")
        path = f"users/{user_id}/role-mappings/clients/{client['id']}"
        await self.call("POST" if is_admin else "DELETE", path, [role])
