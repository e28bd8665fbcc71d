"""A request for a job or a notebook, and the checks that need nothing but the request."""

import hashlib
import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, LimitExceeded
from graphql_api.base.names import VARIABLE, check_text
from graphql_api.pods.manifest import is_reserved_variable
from graphql_api.pods.template import SecretVariable
from graphql_api.workloads.spec import IdempotencyKey, WorkloadKind
from graphql_api.workloads.submission import LARGEST_SWEEP

Variables = tuple[tuple[str, str], ...]

MOST_REPLICAS = 1000
_MOST_LABELS = 32
_LONGEST_NAME = 255
# Linux starts no program with an argument or a variable of 128 KiB.
_LARGEST_ARGUMENT = 120_000
_LARGEST_ENVIRONMENT = 500_000
_LARGEST_SWEEP_TEXT = 10_000_000


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    kind: WorkloadKind = WorkloadKind.JOB
    group: str
    instance_type: str
    image: str
    image_tag: str | None = None
    display_name: str | None = None
    command: str | None = None
    env: Variables = ()
    # Their secrets go by the names that the group gave them.
    secret_env: tuple[SecretVariable, ...] = ()
    labels: tuple[str, ...] = ()
    replicas: int = 1
    gpu_classes: tuple[str, ...] = ()
    priority: int = 0
    preemptible: bool = True
    deadline_seconds: int | None = None
    # Of one role among several: it serves the others, and is stopped once they have succeeded.
    is_auxiliary: bool = False
    # For a sweep: the variables that each workload has on top of `env`.
    variants: tuple[Variables, ...] | None = None

    def encode(self) -> Document:
        """Without defaults, so that a field added later leaves old fingerprints as they are."""
        document: Document = _ADAPTER.dump_python(self, mode="json", exclude_defaults=True)
        return document

    @staticmethod
    def decode(document: Document) -> "LaunchRequest":
        return _ADAPTER.validate_python(document)

    def under_key(self, key: str | None) -> IdempotencyKey | None:
        if key is None:
            return None
        if not check_text("idempotencyKey", key, _LONGEST_NAME):
            raise BadInput("idempotencyKey", "is empty; give a key, or leave it out")
        text = json.dumps(self.encode(), sort_keys=True)
        return IdempotencyKey(key, hashlib.sha256(text.encode()).hexdigest())

    def check(self) -> None:
        most = 1 if self.kind is WorkloadKind.NOTEBOOK else MOST_REPLICAS
        if not 1 <= self.replicas <= most:
            raise BadInput("replicas", f"must be between 1 and {most} for a {self.kind.lower()}")
        if (self.deadline_seconds or 0) < 0:
            raise BadInput("activeDeadlineSeconds", "is negative; use 0 for no deadline")
        if len(self.labels) > _MOST_LABELS:
            raise LimitExceeded(f"labels: there are more than {_MOST_LABELS}")
        if not all(check_text("labels", label, _LONGEST_NAME) for label in self.labels):
            raise BadInput("labels", "has an empty label; remove it")
        check_text("displayName", self.display_name or "", _LONGEST_NAME)
        _size_of("command", self.command or "")
        _check_variables("env", self.env)
        _check_variables("secretEnv", tuple((each.name, each.key) for each in self.secret_env))
        if self.variants is not None and not 1 <= len(self.variants) <= LARGEST_SWEEP:
            raise BadInput(
                "variants", f"must have between 1 and {LARGEST_SWEEP} lists of variables"
            )
        for index, variant in enumerate(self.variants or ()):
            _check_variables(f"variants[{index}]", variant)
        shared = len(self.command or "") + sum(len(name + value) for name, value in self.env)
        if shared * len(self.variants or ()) > _LARGEST_SWEEP_TEXT:
            raise LimitExceeded(
                f"variants: with `env` and `command` for each, they pass {_LARGEST_SWEEP_TEXT} "
                "characters; put the script in a file"
            )


_ADAPTER = TypeAdapter(LaunchRequest)


def _check_variables(where: str, variables: Variables) -> None:
    size, seen = 0, set()
    for index, (name, value) in enumerate(variables):
        field = f"{where}[{index}].name"
        if is_reserved_variable(VARIABLE.check(field, name)):
            raise BadInput(field, f"{name} is reserved: Moorage sets NVIDIA_* and MOORAGE_* itself")
        if name in seen:
            raise BadInput(field, f"{name} is given twice; keep one")
        seen.add(name)
        size += len(name) + _size_of(f"{where}[{index}].value", value)
    if size > _LARGEST_ENVIRONMENT:
        raise LimitExceeded(f"{where}: is larger than {_LARGEST_ENVIRONMENT} bytes")


def _size_of(field: str, text: str) -> int:
    size = len(check_text(field, text, 2 * len(text)).encode())
    if size > _LARGEST_ARGUMENT:
        raise LimitExceeded(f"{field}: is larger than {_LARGEST_ARGUMENT} bytes; use a file")
    return size
