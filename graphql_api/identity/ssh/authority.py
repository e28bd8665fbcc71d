"""The certificate authority that brokered UAIs trust. Its private key never leaves the server."""

import secrets
import time
from typing import cast

from cryptography.hazmat.primitives import serialization as ssh

from graphql_api.identity.ssh.public_keys import PublicKey
from graphql_api.identity.ssh.server_keys import ServerKeys

# A connection outlives its certificate. It is valid as far back too, since nodes' clocks differ.
VALID_SECONDS = 300

_NAME = "authority"
_PERMITTED = ("X11-forwarding", "agent-forwarding", "port-forwarding", "pty", "user-rc")


class Authority:
    def __init__(self, keys: ServerKeys) -> None:
        self._keys = keys

    async def public_key(self) -> str:
        return (await self._keys.get(_NAME)).public

    async def authorized_key(self, principal: str) -> str:
        """The line of an authorized_keys file that lets in the certificates for one principal."""
        return f'cert-authority,principals="{principal}" {await self.public_key()}'

    async def sign(self, key: PublicKey, *, principal: str, identity: str) -> str:
        """`identity` shows in the log of the sshd that is given the certificate."""
        signer = ssh.load_ssh_private_key((await self._keys.get(_NAME)).private.encode(), None)
        now = int(time.time())
        builder = (
            ssh.SSHCertificateBuilder()
            .public_key(cast(ssh.SSHCertPublicKeyTypes, ssh.load_ssh_public_key(key.line.encode())))
            .type(ssh.SSHCertificateType.USER)
            .serial(secrets.randbits(64))
            .key_id(identity.encode())
            .valid_principals([principal.encode()])
            .valid_after(now - VALID_SECONDS)
            .valid_before(now + VALID_SECONDS)
        )
        for feature in _PERMITTED:
            builder = builder.add_extension(f"permit-{feature}".encode(), b"")
        return builder.sign(cast(ssh.SSHCertPrivateKeyTypes, signer)).public_bytes().decode()
