"""The Secrets in the catalogue's namespace that Moorage deals with. No value is kept in memory."""

import base64
import json
from dataclasses import dataclass
from enum import Enum

from graphql_api.backends.resources import MANAGED, is_managed
from graphql_api.base.documents import Document, dig
from graphql_api.base.names import as_label, digest

GROUP_LABEL = "moorage.dev/secret-of-group"
NAME_ANNOTATION = "moorage.dev/name"
# Followed by a namespace. A copy can then be found after its group has moved away.
COPIED_TO = "copied-to.moorage.dev/"
DOCKER_KEY = ".dockerconfigjson"
GIT_KEY = "ssh"


class SecretKind(Enum):
    """By the prefix of the name, and Kubernetes' type."""

    GIT = ("gitsync-secret-", "Opaque")
    PULL = ("image-", "kubernetes.io/dockerconfigjson")
    GROUP = ("moorage-group-", "Opaque")

    def __init__(self, prefix: str, kubernetes_type: str) -> None:
        self.prefix = prefix
        self.kubernetes_type = kubernetes_type


@dataclass(frozen=True, kw_only=True)
class Secret:
    """`kind` is None for a Secret that is none of Moorage's business."""

    id: str
    uid: str
    kind: SecretKind | None
    name: str = ""
    display_name: str | None = None
    keys: tuple[str, ...] = ()
    copied_to: tuple[str, ...] = ()
    group_label: str | None = None
    registry_host: str | None = None
    username: str | None = None

    def belongs_to(self, group_id: str) -> bool:
        return self.kind is SecretKind.GROUP and self.group_label == as_label(group_id)


def group_secret_id(group_id: str, name: str) -> str:
    return SecretKind.GROUP.prefix + digest(group_id, name) + digest(name, group_id)


def group_secret_metadata(group_id: str, name: str) -> Document:
    labels = {**MANAGED, GROUP_LABEL: as_label(group_id)}
    return {"labels": labels, "annotations": {NAME_ANNOTATION: name}}


def copy_name(secret_id: str) -> str:
    """What its copy is called in a group's own namespace."""
    return as_label(f"moorage-copy-{secret_id}")


def decode_secret(secret: Document) -> Secret:
    metadata = secret["metadata"]
    id_, notes = metadata["name"], metadata.get("annotations") or {}
    kinds = (
        k for k in SecretKind if id_.startswith(k.prefix) and secret["type"] == k.kubernetes_type
    )
    kind = next(kinds, None)
    if kind is None or (kind is SecretKind.GROUP and not is_managed(secret)):
        return Secret(id=id_, uid=metadata["uid"], kind=None)
    host, username, _password = registry_login(secret)
    return Secret(
        id=id_,
        uid=metadata["uid"],
        kind=kind,
        name=notes.get(NAME_ANNOTATION) or id_.removeprefix(kind.prefix),
        display_name=notes.get("displayName"),
        keys=tuple(sorted(secret.get("data") or ())),
        copied_to=tuple(key.removeprefix(COPIED_TO) for key in notes if key.startswith(COPIED_TO)),
        group_label=dig(metadata, "labels", GROUP_LABEL),
        registry_host=host,
        username=username,
    )


def docker_config(secret: Document) -> Document:
    try:
        config = json.loads(base64.b64decode(dig(secret, "data", DOCKER_KEY) or "e30="))
    except ValueError:
        return {}
    return config if isinstance(dig(config, "auths"), dict) else {}


def registry_login(secret: Document) -> tuple[str | None, str | None, str | None]:
    """The host, user and password of its first registry."""
    for host, entry in docker_config(secret).get("auths", {}).items():
        try:
            login = base64.b64decode(dig(entry, "auth") or "").decode()
        except (ValueError, TypeError):
            login = ""
        username, _, password = login.partition(":")
        return host, username or dig(entry, "username"), password or dig(entry, "password")
    return None, None, None


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
