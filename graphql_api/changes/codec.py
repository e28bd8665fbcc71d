"""Plans as JSON, for the journal."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter

from graphql_api.base.documents import Document
from graphql_api.changes.model import Plan, Step


class PlanCodec:
    """Leaves out any field of a step that is `Unjournalled`."""

    def __init__(self, step_types: Iterable[type[Step]]) -> None:
        self._adapters: dict[str, TypeAdapter[Any]] = {
            step_type.__name__: TypeAdapter(step_type) for step_type in step_types
        }

    def encode(self, plan: Plan) -> Document:
        return {
            "prepare": [self._encode_step(step) for step in plan.prepare],
            "commit": self._encode_step(plan.commit),
            "finish": [self._encode_step(step) for step in plan.finish],
        }

    def decode(self, document: Document) -> Plan:
        return Plan(
            prepare=tuple(map(self._decode_step, document["prepare"])),
            commit=self._decode_step(document["commit"]),
            finish=tuple(map(self._decode_step, document["finish"])),
        )

    def _encode_step(self, step: Step) -> Document:
        name = type(step).__name__
        return {"step": name, "with": self._adapters[name].dump_python(step, mode="json")}

    def _decode_step(self, document: Document) -> Any:
        return self._adapters[document["step"]].validate_python(document["with"])
