"""Key pairs that the server makes once, and that all its replicas share."""

import contextlib
from dataclasses import asdict, dataclass, field

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from graphql_api.backends.sql import Database
from graphql_api.identity.ssh.tables import server_keys

_NAMED = sa.select(server_keys).where(server_keys.c.name == sa.bindparam("wanted"))


@dataclass(frozen=True)
class KeyPair:
    """Both as OpenSSH writes them."""

    private: str = field(repr=False)
    public: str


def new_key_pair() -> KeyPair:
    key = Ed25519PrivateKey.generate()
    return KeyPair(
        private=key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode(),
        public=key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode(),
    )


class ServerKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str) -> KeyPair:
        """Never remembered, so that replicas still agree after the database has been restored."""
        while not (rows := await self._database.look_up(_NAMED, wanted=name)):
            made = server_keys.insert().values(name=name, **asdict(new_key_pair()))
            # Of those who race, the first wins, and all read its key.
            with contextlib.suppress(sa.exc.IntegrityError):
                await self._database.write(made)
        return KeyPair(rows[0]["private"], rows[0]["public"])
