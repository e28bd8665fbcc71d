"""`moorage login`, `logout` and `whoami`."""

import contextlib
import os
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.errors import MoorageError, Unauthenticated, Unavailable
from graphql_api.cli import output
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_Url = Annotated[
    str | None,
    typer.Argument(metavar="URL", help="The server. The default is the one that is in use."),
]


def login(
    url: _Url = None,
    session_only: Annotated[
        bool, typer.Option("--session-only", help="End with your browser's session at Keycloak.")
    ] = False,
) -> None:
    """Sign in, with a browser on any device."""
    import asyncio

    chosen = _chosen(url)
    try:
        asyncio.run(_sign_in(chosen, lasting=not session_only))
    except KeyboardInterrupt:
        output.end_interrupted_line()
        output.say("Interrupted. No sign-in was saved.")
        raise
    _warn_of_variables(chosen)


async def _sign_in(url: str, *, lasting: bool) -> None:
    from graphql_api.client import device_flow, logins
    from graphql_api.client.addresses import is_loopback
    from graphql_api.client.api import Client
    from graphql_api.client.session import http_client_for

    if url.startswith("http:") and not is_loopback(url):
        output.warn([f"{url} is not encrypted, so others on the network can read your tokens."])
    async with http_client_for(url) as http:
        invitation = await device_flow.invite(http, url, lasting=lasting)
        output.say(f"To sign in to {url}, open this in a browser:")
        output.write("\n", err=True)
        output.say(f"  {invitation.link}")
        output.write("\n", err=True)
        output.say(f"If it asks for a code, give {invitation.user_code}. Waiting...")
        accepted = await device_flow.accepted(http, invitation)
        me = await Client(http, url, accepted.access_token).field("{ me { username } }")
        async with logins.locked(url):
            logins.save(accepted)
    output.show(f"Signed in to {url} as {me['username']}.")


def logout(url: _Url = None) -> None:
    """Sign out here, and at Keycloak."""
    import asyncio

    try:
        chosen = _chosen(url)
    except Unauthenticated:
        return output.say("You have no sign-in here.")
    return asyncio.run(_sign_out(chosen))


async def _sign_out(url: str) -> None:
    from graphql_api.client import device_flow, logins
    from graphql_api.client.session import http_client_for

    async with logins.locked(url):
        saved = logins.find(url)
        logins.forget(url)
    if saved is None:
        return output.say(f"You have no sign-in to {url} here.")
    try:
        async with http_client_for(url) as http:
            await device_flow.revoke(http, saved)
    except Unavailable as error:
        raise MoorageError(
            f"The sign-in is deleted here, but not ended at Keycloak: {error.problem}. "
            f"End it under Applications at {saved.issuer}/account."
        ) from error
    return output.show(f"Signed out of {url}.")


@online
async def whoami(api: "Session", as_json: AsJson = False) -> None:
    """Say which server is in use, and who you are there."""
    me = await api.field("{ me { username isAdmin effectiveGroups { name } } }")
    if as_json:
        return output.show_json({"url": api.url, **me})
    output.show(f"{me['username']}{', an administrator,' if me['isAdmin'] else ''} at {api.url}")
    groups = ", ".join(group["name"] for group in me["effectiveGroups"] or ())
    return output.show(f"Groups: {groups or 'none'}")


def _chosen(url: str | None) -> str:
    from graphql_api.client.addresses import server_url
    from graphql_api.client.servers import current_server

    return server_url("URL", url) if url else current_server().url


def _warn_of_variables(url: str) -> None:
    from graphql_api.client.servers import TOKEN, URL

    if os.environ.get(TOKEN):
        return output.warn([f"{TOKEN} is set, and is used instead until you unset it."])
    with contextlib.suppress(MoorageError):
        if _chosen(None) != url:
            output.warn([f"{URL} names another server, which is used until you unset it."])
    return None
