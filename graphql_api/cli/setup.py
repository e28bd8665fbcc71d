"""`moorage setup`."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.errors import BadInput, Forbidden, Rejected
from graphql_api.cli.failures import plain_errors
from graphql_api.install import realm as defaults

if TYPE_CHECKING:
    from graphql_api.backends.keycloak import Keycloak
    from graphql_api.install.realm_setup import Wanted

_PASSWORD = "KEYCLOAK_ADMIN_PASSWORD"
_ADMIN_CLIENT_SECRET = "KEYCLOAK_ADMIN_CLIENT_SECRET"
_ORIGIN = re.compile(r"https?://([-.\w]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_TIMEOUT_SECONDS = 60


def setup(
    url: Annotated[str, typer.Option(envvar="MOORAGE_KEYCLOAK_URL", help="Keycloak's address.")],
    origin: Annotated[
        list[str],
        typer.Option(envvar="MOORAGE_PUBLIC_URL", help="Where users reach Moorage. Repeatable."),
    ],
    realm: Annotated[str, typer.Option(envvar="MOORAGE_KEYCLOAK_REALM")] = defaults.REALM,
    client_id: Annotated[
        str, typer.Option(envvar="MOORAGE_KEYCLOAK_CLIENT_ID")
    ] = defaults.SERVER_CLIENT,
    playground_client_id: Annotated[
        str, typer.Option(envvar="MOORAGE_KEYCLOAK_PLAYGROUND_CLIENT_ID")
    ] = defaults.PLAYGROUND_CLIENT,
    everyone_group: Annotated[
        str, typer.Option(envvar="MOORAGE_EVERYONE_GROUP", help="A name, or an id.")
    ] = defaults.EVERYONE,
    audience: Annotated[str, typer.Option(envvar="MOORAGE_AUDIENCE")] = defaults.AUDIENCE,
    audience_for: Annotated[
        list[str] | None,
        typer.Option(metavar="CLIENT", help="Make its tokens valid at Moorage. Repeatable."),
    ] = None,
    admin: Annotated[str, typer.Option(envvar="KEYCLOAK_ADMIN", help="Who signs in.")] = "admin",
    admin_realm: Annotated[str, typer.Option(help="The realm to sign in to.")] = "master",
    admin_client: Annotated[str, typer.Option(help="The client to sign in with.")] = "admin-cli",
    secret_file: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the client's secret to this file.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the steps.")] = False,
) -> None:
    """Add what Moorage needs to an existing Keycloak realm.

    The password is read from KEYCLOAK_ADMIN_PASSWORD, or asked for.
    With KEYCLOAK_ADMIN_CLIENT_SECRET, the service account of --admin-client signs in instead.
    """
    import asyncio

    from graphql_api.backends.keycloak import Keycloak, Login
    from graphql_api.install.realm_setup import Wanted

    with plain_errors():
        _check_origin("--url", "/".join(url.split("/")[:3]))
        wanted = Wanted(
            realm=realm,
            origins=list(dict.fromkeys(_check_origin("--origin", each) for each in origin)),
            client_id=client_id,
            client_secret=os.environ.get("MOORAGE_KEYCLOAK_CLIENT_SECRET"),
            playground_client_id=playground_client_id,
            audience=audience,
            audience_for=audience_for or (),
            everyone=everyone_group,
        )
        secret = os.environ.get(_ADMIN_CLIENT_SECRET) or None
        keycloak = Keycloak(
            url=url,
            realm=realm,
            client_id=admin_client,
            client_secret=secret,
            timeout=_TIMEOUT_SECONDS,
            login=Login(admin_realm) if secret else Login(admin_realm, admin, _password(admin)),
        )
        asyncio.run(_run(keycloak, wanted, secret_file, dry_run=dry_run))


async def _run(
    keycloak: "Keycloak", wanted: "Wanted", secret_file: Path | None, *, dry_run: bool
) -> None:
    from graphql_api.install.client_setup import client_secret
    from graphql_api.install.realm_setup import missing_steps

    try:
        await keycloak.sign_in()
        steps = await missing_steps(keycloak, wanted)
        for step in steps:
            typer.echo(f"- {step.summary}")
            if not dry_run:
                await step.take()
        if secret_file and not dry_run:
            _write_secret(secret_file, await client_secret(keycloak, wanted.client_id))
    except Rejected as refusal:
        if refusal.status != 403:
            raise
        advice = "Sign in as one who has its role realm-admin, or the role admin of master."
        raise Forbidden(f'This administrator may not manage "{wanted.realm}". {advice}') from None
    finally:
        await keycloak.close()
    if not steps:
        typer.echo(f"The realm {wanted.realm} is ready. Nothing had to be changed.")
    elif dry_run:
        typer.echo("This was a dry run. Nothing was changed.")
    else:
        typer.echo(f"The realm {wanted.realm} is ready.")


def _check_origin(option: str, text: str) -> str:
    origin = text.removesuffix("/").lower()
    if not _ORIGIN.fullmatch(origin):
        raise BadInput(option, "must be an address such as https://example.com")
    return origin


def _password(admin: str) -> str:
    if password := os.environ.get(_PASSWORD):
        return password
    if not sys.stdin.isatty():
        raise BadInput(_PASSWORD, "is not set, and there is no terminal to ask on")
    return str(typer.prompt(f"Password of {admin}", hide_input=True, err=True))


def _write_secret(path: Path, secret: str) -> None:
    """With no line end, which `kubectl create secret --from-file` would keep."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            if path.is_file():
                os.fchmod(descriptor, 0o600)
            file.write(secret)
    except OSError as error:
        raise BadInput("--secret-file", f"cannot write {path}: {error.strerror}") from None
