"""From the fields of a user in the API to Keycloak's."""

import json
from collections.abc import Mapping
from typing import Any

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text
from graphql_api.identity.group_fields import LONGEST_VALUE, gibibytes
from graphql_api.identity.model import PREDEFINED_ENVS, VOLUME_CAPACITY

# Keycloak's limit for an attribute that the realm's user profile does not describe.
_LONGEST_ATTRIBUTE = 2048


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
