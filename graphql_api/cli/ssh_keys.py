"""`moorage ssh-key`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.errors import BadInput
from graphql_api.cli import output
from graphql_api.cli.files import read_text, title_of
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson
from graphql_api.cli.times import last_use

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_KEY = "{ id fingerprint publicKey comment createdAt lastUsedAt }"
_ADD = f"mutation($key: String!) {{ addSshKey(publicKey: $key) {_KEY} }}"
_LIST = f"query($user: String) {{ sshKeys(user: $user) {_KEY} }}"
_DELETE = f"mutation($id: ID!) {{ deleteSshKey(id: $id) {_KEY} }}"
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File")

commands = typer.Typer(
    name="ssh-key", help="Add, list and delete your keys for SSH logins.", no_args_is_help=True
)


@commands.command()
def add(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A public key; - is standard input. The default is in ~/.ssh."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Register a public key."""
    file = file or _only_public_key()
    _add(public_key_in(file), title_of(file), as_json=as_json)


@online
async def _add(api: "Session", public_key: str, source: str, *, as_json: bool) -> None:
    from graphql_api.client.api import ApiError

    try:
        key = await api.field(_ADD, key=public_key)
    except ApiError as error:
        if error.extensions.get("field") != "publicKey":
            raise
        raise BadInput(source, str(error).removeprefix("publicKey: ")) from error
    if as_json:
        return output.show_json(key)
    return output.show(f"Added {key['fingerprint']} {key['comment']}".strip())


def public_key_in(file: Path) -> str:
    """The server would refuse a private key too, but by then it would have left this machine."""
    if _PRIVATE_KEY.search(text := read_text(file)):
        problem = "is a private key, and was not sent; name the file that ends in .pub"
        raise BadInput(title_of(file), problem)
    return text


def _only_public_key() -> Path:
    found = sorted(Path("~/.ssh").expanduser().glob("id_*.pub"))
    match [path for path in found if not path.name.endswith("-cert.pub")]:
        case [only]:
            return only
        case []:
            raise BadInput("~/.ssh", "has no id_*.pub; name a file, or run `ssh-keygen -t ed25519`")
        case several:
            raise BadInput("~/.ssh", f"has several keys; name one: {', '.join(map(str, several))}")


@commands.command("list")
@online
async def list_keys(
    api: "Session",
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another user's, for administrators.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List your keys."""
    keys = await api.field(_LIST, user=user)
    if as_json:
        return output.show_json(keys)
    if not keys:
        return output.say("There are no keys. Register one with `moorage ssh-key add`.")
    rows = [(k["id"], k["comment"], last_use(k["lastUsedAt"]), k["fingerprint"]) for k in keys]
    titles = ("ID", "COMMENT", "USED", "FINGERPRINT")
    return output.show_table(titles, rows, elastic=("COMMENT", "FINGERPRINT"))


@commands.command()
@online
async def delete(
    api: "Session",
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `ssh-key list` shows it.")],
    as_json: AsJson = False,
) -> None:
    """Delete a key, and end the logins that were made with it."""
    key = await api.field(_DELETE, id=key_id)
    if as_json:
        return output.show_json(key)
    return output.show(f"Deleted {key['fingerprint']} {key['comment']}".strip())
