"""The broker's two secrets."""

from collections.abc import Callable
from pathlib import Path

import asyncssh

from graphql_api.app.broker_settings import BrokerSettings
from graphql_api.base.errors import BadInput


def read_host_key(settings: BrokerSettings) -> asyncssh.SSHKey:
    variable, path = "MOORAGE_BROKER_HOST_KEY_FILE", settings.broker_host_key_file
    try:
        return asyncssh.import_private_key(_read(variable, path))
    except ValueError:
        problem = f"{path} is no private key without a passphrase; make one with ssh-keygen"
        raise BadInput(variable, problem) from None


def token_source(settings: BrokerSettings) -> Callable[[], str]:
    """A file is read at each use, so that its token can be replaced under open logins."""

    def token() -> str:
        if settings.broker_token:
            variable, text = "MOORAGE_BROKER_TOKEN", settings.broker_token.get_secret_value()
        else:
            variable = "MOORAGE_BROKER_TOKEN_FILE"
            text = _read(variable, settings.broker_token_file).decode(errors="replace")
        if len(words := text.split()) != 1 or not text.isascii():
            raise BadInput(variable, "must hold one token with the scope BROKER, and nothing else")
        return words[0]

    token()
    return token


def _read(variable: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInput(variable, f"{path} cannot be read: {error.strerror}") from None
