"""Settings are documented, and a bad one is named without showing its value."""

import os
import re
from pathlib import Path

import pytest

from graphql_api.app.settings import Settings
from graphql_api.base.errors import BadInput

REQUIRED = {"MOORAGE_KEYCLOAK_URL": "http://127.0.0.1:1/", "MOORAGE_KEYCLOAK_CLIENT_SECRET": "s"}


@pytest.fixture
def read(monkeypatch):
    def read(**variables):
        monkeypatch.setattr(os, "environ", REQUIRED | variables)
        return Settings.from_environment()

    return read


def test_the_manual_has_every_setting_with_its_default(read):
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    rows = dict(re.findall(r"^\| `(MOORAGE_\w+)` \|(?: `(.+?)`)?", manual, re.MULTILINE))
    assert rows.keys() == {f"MOORAGE_{name.upper()}" for name in Settings.model_fields}
    assert read(**{name: value for name, value in rows.items() if value}) == read()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MOORAGE_KEYCLOAK_URL", ""),
        ("MOORAGE_KEYCLOAK_URL", "keycloak:8080"),
        ("MOORAGE_PLACEMENT", "anywhere"),
        ("MOORAGE_GUARD_KEY", "without-a-certificate.key"),
        ("MOORAGE_START_SECONDS", "inf"),
        ("MOORAGE_CATALOG_NAMESPACE", "Hub"),
        ("MOORAGE_DATABASE_URL", "postgresql://user:hunter2@host/name?sslrootcert=ca.pem"),
        ("MOORAGE_DATABASE_URL", "mysql://user:hunter2@host/name"),
    ],
)
def test_a_bad_setting_is_named(read, name, value):
    with pytest.raises(BadInput, match=f"^{name}: ") as caught:
        read(**{name: value})
    assert "hunter2" not in str(caught.value)


def test_a_database_url_needs_no_driver_name(read):
    settings = read(MOORAGE_DATABASE_URL="postgresql://user:pass@host/name")
    assert settings.database_url.get_secret_value() == "postgresql+asyncpg://user:pass@host/name"


def test_a_database_url_may_ask_for_tls_in_the_usual_words(read):
    settings = read(MOORAGE_DATABASE_URL="postgresql://host/name?sslmode=require")
    assert settings.database_url.get_secret_value().endswith("/name?ssl=require")


def test_a_secret_from_a_file_loses_its_line_end(read):
    assert read(MOORAGE_KEYCLOAK_CLIENT_SECRET="s\n") == read()
