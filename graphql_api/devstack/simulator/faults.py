"""The failures that an annotation on a pod or a node makes the simulator report."""

from enum import StrEnum

from graphql_api.base.documents import Document, dig

FAULT_ANNOTATION = "moorage.dev/fault"


class Fault(StrEnum):
    IMAGE_PULL_BACK_OFF = "ImagePullBackOff"
    FAILED_MOUNT = "FailedMount"
    OOM_KILLED = "OOMKilled"
    EVICTED = "Evicted"
    REJECTED = "Rejected"
    SLOW_TERMINATION = "SlowTermination"
    SILENT = "Silent"


def faults_of(*manifests: Document) -> frozenset[Fault]:
    asked = {dig(manifest, "metadata", "annotations", FAULT_ANNOTATION) for manifest in manifests}
    return frozenset(fault for fault in Fault if fault in asked)


def is_silent(node: Document) -> bool:
    return Fault.SILENT in faults_of(node)
