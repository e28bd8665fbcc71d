"""An SSH server in the test's own process, which trusts certificates as a UAI does."""

import asyncssh

from graphql_api.broker.dialer import public_line

AUTHORITY, HOST_KEY, STRANGER = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(3))


def stand_in_uai(**options):
    trusted = asyncssh.import_authorized_keys(f"cert-authority {public_line(AUTHORITY)}")
    return asyncssh.listen(
        "127.0.0.1",
        server_host_keys=[HOST_KEY],
        authorized_client_keys=trusted,
        gss_host=None,
        **options,
    )


def target_at(port, host_key=HOST_KEY):
    return {"host": "127.0.0.1", "port": port, "username": "jo", "hostKey": public_line(host_key)}


def certificate_for(public_key, authority=AUTHORITY):
    key = asyncssh.import_public_key(public_key)
    certificate = authority.generate_user_certificate(key, "test", principals="jo")
    return certificate.export_certificate().decode()
