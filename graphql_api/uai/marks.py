"""The labels of a UAI's objects in Kubernetes."""

from graphql_api.backends.resources import MANAGED
from graphql_api.base.names import LABEL_VALUE, as_label
from graphql_api.uai.model import Uai

UAI = "moorage.dev/uai"
BROKER = {"moorage.dev/broker": "true"}


def labels_of(uai: Uai) -> dict[str, str]:
    """With those that scripts written for Cray's UAS select by."""
    snapshot = uai.snapshot
    crays = {
        "app": snapshot.name,
        "uas": "managed",
        "user": snapshot.owner_name,
        "uas-class-id": snapshot.uai_class,
        "uas-uai-creation-class": snapshot.creation_class,
        "uas-public-ip": str(snapshot.is_public),
    }
    valid = {k: v if LABEL_VALUE.allows(v) else as_label(v) for k, v in crays.items() if v}
    return {**MANAGED, UAI: uai.id, **valid}
