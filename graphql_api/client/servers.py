"""Which server a command talks to, and with what. Credentials go only to their own server."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphql_api.base.errors import BadInput, Unauthenticated
from graphql_api.client import local_clusters, logins
from graphql_api.client.addresses import server_url
from graphql_api.client.local_clusters import LocalCluster
from graphql_api.client.logins import Login

URL, TOKEN = "MOORAGE_URL", "MOORAGE_TOKEN"


@dataclass(frozen=True)
class Server:
    """With neither a token nor a login, the user has yet to sign in there."""

    url: str
    token: str = field(default="", repr=False)
    login: Login | None = None
    defaults: Mapping[str, str] = field(default_factory=dict)
    # Whether it was picked from several, which the user should be told.
    has_rivals: bool = False


def current_server() -> Server:
    return choose_server(os.environ, logins.saved(), local_clusters.running(), Path.cwd())


def choose_server(
    env: Mapping[str, str], saved: Sequence[Login], running: Sequence[LocalCluster], here: Path
) -> Server:
    """The variables win. Otherwise it is the one that the user last signed in to, or started."""
    url = server_url(URL, env[URL]) if env.get(URL) else None
    token = _token(env, url)
    if url:
        known: list[Login | LocalCluster] = [each for each in saved if each.url == url]
        known += (each for each in running if each.url == url)
    else:
        near = [each for each in running if here.is_relative_to(Path(each.state).parent)]
        known = [*saved, *(near or running)]
    latest = max(known, key=lambda each: each.since, default=None)
    if not (chosen := url or (latest and latest.url)):
        raise Unauthenticated(
            f"No server is known. Run `moorage login URL`, set {URL}, or start `moorage dev`."
        )
    server = Server(
        chosen,
        defaults=next((each.defaults for each in running if each.url == chosen), {}),
        has_rivals=not url and len({each.url for each in saved} | {c.url for c in running}) > 1,
    )
    if token or latest is None:
        return replace(server, token=token)
    if isinstance(latest, Login):
        return replace(server, login=latest)
    return replace(server, token=latest.token)


def _token(env: Mapping[str, str], url: str | None) -> str:
    token = env.get(TOKEN, "").strip()
    if token and not url:
        raise BadInput(TOKEN, f"is set without {URL}, which must say whose token it is")
    if not re.fullmatch("[!-~]*", token):
        raise BadInput(TOKEN, "has spaces or other characters that no token has; copy it again")
    return token
