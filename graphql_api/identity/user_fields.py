"""From the fields of a user in the API to Keycloak's."""

import json
import re
from collections.abc import Mapping
from typing import Any

from graphql_api.backends.keycloak import LONGEST_VALUE
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text
from graphql_api.identity.group_fields import gibibytes
from graphql_api.identity.model import PREDEFINED_ENVS, VOLUME_CAPACITY, User

# Keycloak's limit for an attribute that the realm's user profile does not describe.
_LONGEST_ATTRIBUTE = 2048
_SHORTEST_USERNAME = 3
# What each of Keycloak's stock validators is sure to refuse.
_REFUSED = {
    "email": (r"^[^@]*$|^@|@$|@.*\s", "is not an email address"),
    "username-prohibited-characters": (
        r"""[][<>&"'\s$%!#?§,;:*~/\\|^={}()`]""",
        "has a character that Keycloak refuses in a username",
    ),
    "person-name-prohibited-characters": (
        r"""[][<>&"$%!#?§;*~/\\|^={}()\0-\x1f]""",
        "has a character that Keycloak refuses in a name",
    ),
}


def new_username(given: str) -> str:
    username = check_text("username", given, LONGEST_VALUE).strip().lower()
    if len(username) < _SHORTEST_USERNAME:
        raise BadInput("username", f"needs at least {_SHORTEST_USERNAME} characters")
    if User("", username).is_service_account:
        raise BadInput("username", "has the form of a service account's; choose another")
    return username


def check_profile(profile: Document, user: Document) -> None:
    """By those of the stock validators that the realm's user profile has."""
    for attribute in profile.get("attributes", ()):
        text = user.get(attribute["name"])
        for validator, (pattern, problem) in _REFUSED.items():
            if text and validator in attribute.get("validations", ()) and re.search(pattern, text):
                raise BadInput(attribute["name"], problem)


def encode_user(fields: Mapping[str, Any]) -> Document:
    """Keycloak clears a text with "", and keeps it on null. It stores emails in lower case."""
    encoded: Document = {}
    for name in fields.keys() & {"email", "firstName", "lastName"}:
        text = check_text(name, fields[name] or "", LONGEST_VALUE)
        encoded[name] = text.lower() if name == "email" else text
    if fields.get("enabled") is not None:
        encoded["enabled"] = fields["enabled"]
    writers = {VOLUME_CAPACITY: _capacity, PREDEFINED_ENVS: _variables}
    attributes = {
        name: [] if fields[name] in (None, "") else write(fields[name])
        for name, write in writers.items()
        if name in fields
    }
    return {**encoded, "attributes": attributes} if attributes else encoded


def _capacity(gib: Any) -> list[str]:
    if gib < 1:
        raise BadInput(VOLUME_CAPACITY, "must be 1 or more; null stands for the default")
    return gibibytes(VOLUME_CAPACITY, gib)


def _variables(text: Any) -> list[str]:
    try:
        is_object = isinstance(
            json.loads(check_text(PREDEFINED_ENVS, text, _LONGEST_ATTRIBUTE)), dict
        )
    except (ValueError, RecursionError):
        is_object = False
    if not is_object:
        raise BadInput(PREDEFINED_ENVS, "must be the text of a JSON object")
    return [text]
