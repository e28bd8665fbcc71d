"""`moorage token`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.clock import utc_now
from graphql_api.cli import completion, output
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson
from graphql_api.cli.times import last_use, local_time, parse_duration

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_TOKEN = "{ id name scopes groupIds createdAt expiresAt lastUsedAt }"
_CREATE = f"""mutation($data: ApiTokenInput!) {{
  createApiToken(data: $data) {{ token apiToken {_TOKEN} }} }}"""
_DELETE = f"mutation($id: ID!) {{ deleteApiToken(id: $id) {_TOKEN} }}"

commands = typer.Typer(
    name="token", help="Make, list and delete tokens for scripts.", no_args_is_help=True
)


class Scope(StrEnum):
    READ = "read"
    LAUNCH = "launch"
    ADMIN = "admin"
    BROKER = "broker"


@commands.command()
@online
async def create(
    api: "Session",
    name: Annotated[str, typer.Argument(metavar="NAME", help="What it is for.")],
    scope: Annotated[
        list[Scope] | None,
        typer.Option(case_sensitive=False, help="Repeatable. The default is read and launch."),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(
            "--group",
            "-g",
            metavar="NAME",
            autocompletion=completion.groups,
            help="Tie it to this group. Repeatable.",
        ),
    ] = None,
    expires_in: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 12h. The default is 90d.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token, which is shown only this once."""
    scopes = [each.name for each in scope or (Scope.READ, Scope.LAUNCH)]
    data = {"name": name, "scopes": scopes, "groups": group or None}
    lifetime = None if expires_in is None else parse_duration("--expires-in", expires_in)
    expiry = {} if lifetime is None else {"expiresAt": (utc_now() + lifetime).isoformat()}
    created = await api.field(_CREATE, data=data | expiry)
    if as_json:
        return output.show_json(created)
    output.show(created["token"])
    until = local_time(created["apiToken"]["expiresAt"])
    return output.say(f"It is shown only this once, and works until {until}.")


@commands.command("list")
@online
async def list_tokens(api: "Session", as_json: AsJson = False) -> None:
    """List your tokens."""
    tokens = await api.field(f"{{ apiTokens {_TOKEN} }}")
    if as_json:
        return output.show_json(tokens)
    if not tokens:
        return output.say("You have no tokens. Make one with `moorage token create NAME`.")
    rows = [
        (
            each["id"],
            each["name"],
            ",".join(each["scopes"]).lower(),
            local_time(each["expiresAt"]).split()[0],
            last_use(each["lastUsedAt"]),
        )
        for each in tokens
    ]
    return output.show_table(("ID", "NAME", "SCOPES", "EXPIRES", "USED"), rows, elastic=["NAME"])


@commands.command()
@online
async def delete(
    api: "Session",
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` shows it.")],
    as_json: AsJson = False,
) -> None:
    """End a token at once."""
    deleted = await api.field(_DELETE, id=token_id)
    if as_json:
        return output.show_json(deleted)
    return output.show(f'Deleted the token "{deleted["name"]}".')
