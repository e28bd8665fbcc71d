"""What a library quotes of a secret does not reach the log."""

import json
import logging

import pytest

from graphql_api.app.environment import LogFormat
from graphql_api.app.logs import LineFormatter, serving
from graphql_api.app.settings import Settings
from graphql_api.identity.api_tokens import TOKEN_PREFIX

SETTINGS = Settings(
    keycloak_url="http://127.0.0.1:1",
    keycloak_client_secret='of "the" client',
    database_url="postgresql://ada:p%40ssword@127.0.0.1/moorage",
)
QUOTED = [
    'of "the" client',
    "p@ssword",
    f"{TOKEN_PREFIX}{'a' * 40}",
    "eyJh.eyJz.c2ln",
    "Bearer k3y",
]


@pytest.mark.parametrize("style", LogFormat)
def test_secrets_are_blanked_in_messages_and_exceptions(style):
    error = ValueError(" and ".join(QUOTED))
    record = logging.LogRecord("library", 40, "", 0, "got %s", (error,), (ValueError, error, None))
    with serving("r-1"):
        line = LineFormatter(style, SETTINGS.secrets).format(record)
    blanked = "[hidden] and " * 4 + "Bearer [hidden]"
    assert line.count(blanked) == 2
    assert "r-1" in line
    if style is LogFormat.JSON:
        assert json.loads(line)["exception"] == f"ValueError: {blanked}"
