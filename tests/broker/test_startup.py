"""The broker's settings are documented, and one that is wrong is named."""

import os
import re
from pathlib import Path

import asyncssh
import pytest

from graphql_api.app.broker_settings import BrokerSettings
from graphql_api.base.errors import BadInput
from graphql_api.broker.credentials import read_host_key, token_source

REQUIRED = {"MOORAGE_BROKER_API_URL": "http://127.0.0.1:1", "MOORAGE_BROKER_CLASS": "login"}


@pytest.fixture
def read(monkeypatch):
    def read(**variables):
        monkeypatch.setattr(os, "environ", REQUIRED | {k: str(v) for k, v in variables.items()})
        return BrokerSettings.from_environment()

    return read


def test_the_manual_has_every_setting_with_its_default(read):
    manual = (Path(__file__).parents[2] / "docs/broker.md").read_text()
    rows = dict(re.findall(r"^\| `(MOORAGE_\w+)` \|(?: `(.+?)`)?", manual, re.MULTILINE))
    assert rows.keys() == {f"MOORAGE_{name.upper()}" for name in BrokerSettings.model_fields}
    assert read(**{name: value for name, value in rows.items() if value}) == read()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MOORAGE_BROKER_API_URL", ""),
        ("MOORAGE_BROKER_API_URL", "moorage:80"),
        ("MOORAGE_BROKER_CLASS", ""),
        ("MOORAGE_BROKER_RENEW_SECONDS", "15"),
        ("MOORAGE_BROKER_WAIT_SECOND", "15"),
    ],
)
def test_a_bad_setting_is_named(read, name, value):
    with pytest.raises(BadInput, match=f"^{name}: "):
        read(**{name: value})


def test_crays_variable_names_the_class_unless_ours_does(read):
    assert read(UAI_CREATION_CLASS="crays").broker_class == "login"
    assert read(UAI_CREATION_CLASS="crays", MOORAGE_BROKER_CLASS="").broker_class == "crays"


def test_a_token_file_can_be_replaced_but_must_hold_one_token(read, tmp_path):
    settings = read(MOORAGE_BROKER_TOKEN_FILE=(file := tmp_path / "token"))
    with pytest.raises(BadInput, match=r"^MOORAGE_BROKER_TOKEN_FILE: .* cannot be read"):
        token_source(settings)
    for content in (b"", b"two words", b"\xff"):
        file.write_bytes(content)
        with pytest.raises(BadInput, match="must hold one token"):
            token_source(settings)
    file.write_text("first\n")
    token = token_source(settings)
    file.write_text("second\n")
    assert token() == "second"


def test_a_public_key_is_no_host_key(read, tmp_path):
    asyncssh.generate_private_key("ssh-ed25519").write_public_key(file := tmp_path / "key")
    with pytest.raises(BadInput, match=r"^MOORAGE_BROKER_HOST_KEY_FILE: .* is no private key"):
        read_host_key(read(MOORAGE_BROKER_HOST_KEY_FILE=file))
