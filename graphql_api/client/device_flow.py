"""Signing in at Keycloak by the device flow (RFC 8628), staying signed in, and signing out."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from functools import partial

import httpx

from graphql_api.base.documents import Document
from graphql_api.base.errors import Unauthenticated, Unavailable
from graphql_api.client.api import expecting_answer
from graphql_api.client.logins import Login
from graphql_api.client.patience import despite_outages

SIGN_IN_PATH = "/api/sign-in"

_DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_SLOW_DOWN_SECONDS = 5
_OUTAGE_SECONDS = 60
# A token is renewed when this much of its life is over.
_USED_UP = 0.8
_SET_UP = "An administrator can mend the realm with `moorage setup`."
_OFFLINE = "The realm allows you no lasting sign-in. Use `moorage login --session-only`."
_ADVICE = {
    "access_denied": "The sign-in was declined.",
    "expired_token": "The code has expired. Run `moorage login` again.",
    "invalid_scope": _OFFLINE,
    "not_allowed": _OFFLINE,
    "invalid_client": f"Keycloak does not know the command line. {_SET_UP}",
    "unauthorized_client": "The command line's client in Keycloak must allow the device grant.",
}


@dataclass(frozen=True)
class Invitation:
    login: Login
    link: str
    user_code: str
    device_code: str = field(repr=False)
    interval: float


async def invite(http: httpx.AsyncClient, url: str, *, lasting: bool) -> Invitation:
    """A `lasting` sign-in outlives the browser's session, until it goes unused for long."""
    with expecting_answer("Moorage", url):
        realm = (await http.get(url + SIGN_IN_PATH)).json()
        login = Login(url=url, issuer=realm["issuer"], client_id=realm["clientId"], since=0)
    answer = await _post(http, login, "auth/device", scope="offline_access" if lasting else "")
    with expecting_answer("Keycloak", login.issuer):
        if "error" in answer:
            raise _refusal(answer)
        link, interval = answer["verification_uri_complete"], answer["interval"]
        return Invitation(login, link, answer["user_code"], answer["device_code"], interval)


async def accepted(http: httpx.AsyncClient, invitation: Invitation) -> Login:
    """Waits until the user has signed in with a browser."""
    login, interval = invitation.login, invitation.interval
    poll = partial(
        _post, http, login, "token", grant_type=_DEVICE_GRANT, device_code=invitation.device_code
    )
    while True:
        await asyncio.sleep(interval)
        answer = await despite_outages(poll, seconds=_OUTAGE_SECONDS)
        with expecting_answer("Keycloak", login.issuer):
            match answer.get("error"):
                case None:
                    return _with_tokens(replace(login, since=time.time()), answer)
                case "slow_down":
                    interval += _SLOW_DOWN_SECONDS
                case "authorization_pending":
                    pass
                case _:
                    raise _refusal(answer)


async def renewed(http: httpx.AsyncClient, login: Login) -> Login:
    form = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
    answer = await _post(http, login, "token", **form)
    with expecting_answer("Keycloak", login.issuer):
        if "error" in answer:
            raise Unauthenticated(
                f"Your sign-in has ended ({_reason(answer)}). Run `moorage login {login.url}`."
            )
        return _with_tokens(login, answer)


async def revoke(http: httpx.AsyncClient, login: Login) -> None:
    answer = await _post(http, login, "revoke", token=login.refresh_token)
    if answer.get("error") not in (None, "invalid_token"):  # That one has ended already.
        raise Unavailable("Keycloak", _reason(answer))


async def _post(http: httpx.AsyncClient, login: Login, endpoint: str, **form: str) -> Document:
    url = f"{login.issuer}/protocol/openid-connect/{endpoint}"
    with expecting_answer("Keycloak", login.issuer):
        response = await http.post(url, data={"client_id": login.client_id, **form})
        if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise Unavailable("Keycloak", f"{login.issuer} answered {response.status_code}")
        return {} if response.is_success and not response.content else dict(response.json())


def _with_tokens(login: Login, answer: Document) -> Login:
    return replace(
        login,
        access_token=answer["access_token"],
        refresh_token=answer.get("refresh_token", login.refresh_token),
        renew_at=time.time() + answer["expires_in"] * _USED_UP,
    )


def _refusal(answer: Document) -> Unauthenticated:
    return Unauthenticated(
        _ADVICE.get(answer["error"], f"Keycloak refused the sign-in: {_reason(answer)}")
    )


def _reason(answer: Document) -> str:
    return str(answer.get("error_description") or answer["error"])
