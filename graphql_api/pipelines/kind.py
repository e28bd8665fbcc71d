"""Reads a SyncSet, with every check that needs nothing but the object."""

import json
from collections.abc import Callable, Collection
from typing import TypeVar

from graphql_api.backends.resources import moorage_resource
from graphql_api.base.documents import Document, merged
from graphql_api.base.errors import BadInput, LimitExceeded
from graphql_api.base.names import DNS_LABEL, DNS_NAME, VARIABLE, NameRule, shortened
from graphql_api.base.quantities import MIB
from graphql_api.definitions.kind import Fields, Kind
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf, Shape, texts
from graphql_api.pipelines import slices
from graphql_api.pipelines.model import Pond, Recurrence, Role, Schedule, Stage, SyncSet
from graphql_api.pipelines.order import check_order, oddities
from graphql_api.pipelines.recurrence import RECURRENCE_TYPES, schedule_of
from graphql_api.pipelines.requests import requests_of
from graphql_api.pods.roles import MOST_ROLES, ROLE_NAME, check_roles
from graphql_api.pods.template import SecretVariable

Named = TypeVar("Named", Stage, Role, Pond)

MAIN = "main"

_MOST_STAGES = 50
_MOST_PONDS = 20
_MOST_RETRIES = 10
_MOST_KEPT = 100
_MOST_CAUGHT_UP = 100
_MOST_NAMES = 100
_LONGEST_TITLE = 255
# Each replica holds every spec in memory, and each generation keeps a copy of its own.
_LARGEST_SPEC = 200_000

_PART_NAME = NameRule(DNS_LABEL.pattern, 32, DNS_LABEL.advice)

_ROLE: Shape = {
    **texts("name", "instanceType", "image", "imageTag", "command"),
    "env": [texts("name", "value")],
    "secretEnv": [texts("name", "secret", "key")],
    **dict.fromkeys(("replicas", "auxiliary"), Leaf.ANY),
    "gpuClasses": [Leaf.TEXT],
}
_STAGE: Shape = {
    **texts("name"),
    **{key: [Leaf.TEXT] for key in ("after", "reads", "writes")},
    **dict.fromkeys(("retries", "activeDeadlineSeconds", "preemptible"), Leaf.ANY),
    "roles": [_ROLE],
}
_POND: Shape = {
    **texts("name", "dataset"),
    "size": Leaf.QUANTITY,
    "nodes": [Leaf.TEXT],
    "longestWaitSeconds": Leaf.ANY,
}
_SPEC: dict[str, Shape] = {
    **texts("group", "displayName", "description"),
    "stages": [_STAGE],
    "ponds": [_POND],
    "schedule": {**texts("cron", "timezone"), "paused": Leaf.ANY, "catchUp": Leaf.ANY},
    "keptGenerations": Leaf.ANY,
    "recurrence": texts("type", "cron"),
}


def _decode(manifest: Reader) -> SyncSet:
    name, spec = manifest.at("metadata", "name").name(DNS_LABEL), manifest.at("spec")
    spec.at("description").text()
    ponds = _each_named(spec.at("ponds"), _MOST_PONDS, _pond)
    listed = _not_empty(spec.at("stages"), "stage")
    stages = _each_named(listed, _MOST_STAGES, _stage)
    recurrence = _recurrence(spec.at("recurrence"))
    kept = spec.at("keptGenerations").whole_number(most=_MOST_KEPT)
    sync_set = SyncSet(
        group=spec.at("group").required("name the group that it is charged to").text(),
        display_name=spec.at("displayName").text(_LONGEST_TITLE) or None,
        stages=stages,
        ponds=ponds,
        schedule=schedule_of(recurrence) if recurrence else _schedule(spec.at("schedule")),
        kept_generations=SyncSet.kept_generations if kept is None else kept,
        recurrence=recurrence,
    )
    for stage, item in zip(stages, listed.items(), strict=True):
        _check_known(item.at("after"), "stage", [each.name for each in stages])
        for key in ("reads", "writes"):
            _check_known(item.at(key), "pond", [each.name for each in ponds])
        _check_requests(name, sync_set, stage, item.at("roles"))
    check_order(stages, listed)
    if recurrence:
        _check_recurring_job(sync_set, spec)
    if len(json.dumps(spec.value, default=str)) > _LARGEST_SPEC:
        raise listed.error(f"make the spec larger than {_LARGEST_SPEC} bytes; put scripts in files")
    return sync_set


def _stage(given: Reader) -> Stage:
    preemptible = given.at("preemptible")
    return Stage(
        name=given.at("name").required("every stage needs one").name(_PART_NAME),
        roles=_each_named(_not_empty(given.at("roles"), "role"), MOST_ROLES, _role),
        after=_names(given.at("after"), _PART_NAME),
        reads=_names(given.at("reads"), _PART_NAME),
        writes=_names(given.at("writes"), _PART_NAME),
        retries=given.at("retries").whole_number(most=_MOST_RETRIES) or 0,
        deadline_seconds=given.at("activeDeadlineSeconds").whole_number(),
        preemptible=preemptible.flag() or not preemptible.is_set,
    )


def _role(given: Reader) -> Role:
    def variable(item: Reader) -> str:
        return item.at("name").required("every variable needs one").name(VARIABLE)

    return Role(
        name=given.at("name").name(ROLE_NAME) or MAIN,
        instance_type=given.at("instanceType").required("name an instance type").name(DNS_NAME),
        image=given.at("image").required("name an image of the catalogue").name(DNS_NAME),
        image_tag=given.at("imageTag").text() or None,
        command=given.at("command").text(_LARGEST_SPEC) or None,
        env=tuple(
            (variable(item), item.at("value").text(_LARGEST_SPEC))
            for item in given.at("env").items()
        ),
        secret_env=tuple(
            SecretVariable(
                variable(item),
                item.at("secret").required("name a secret of the group").name(DNS_NAME),
                item.at("key").required("name one of the secret's values").text(),
            )
            for item in given.at("secretEnv").items()
        ),
        replicas=given.at("replicas").whole_number(least=1) or 1,
        is_auxiliary=given.at("auxiliary").flag(),
        gpu_classes=_names(given.at("gpuClasses"), DNS_NAME),
    )


def _pond(given: Reader) -> Pond:
    name = given.at("name").required("every pond needs one").name(_PART_NAME)
    size = given.at("size").required("say how large it is, such as 10Gi").quantity("storage") or 0
    if size < MIB:
        raise given.at("size").error("is less than 1Mi; write it with its unit, such as 10Gi")
    return Pond(
        name=name,
        size=size,
        dataset=given.at("dataset").name(DNS_NAME) or None,
        nodes=_names(given.at("nodes"), DNS_NAME),
        longest_wait_seconds=given.at("longestWaitSeconds").whole_number(),
    )


def _schedule(given: Reader) -> Schedule | None:
    if not given.is_set:
        return None
    catch_up = given.at("catchUp").whole_number(most=_MOST_CAUGHT_UP)
    schedule = Schedule(
        cron=given.at("cron").required("give five fields, such as '0 4 * * *'").text(),
        timezone=given.at("timezone").text() or None,
        is_paused=given.at("paused").flag(),
        catch_up=Schedule.catch_up if catch_up is None else catch_up,
    )
    try:
        slices.check(schedule)
    except BadInput as error:
        raise given.at(error.field.rpartition(".")[2]).error(error.problem) from None
    return schedule


def _recurrence(given: Reader) -> Recurrence | None:
    if not given.is_set:
        return None
    type_ = given.at("type").required(f"use one of {', '.join(RECURRENCE_TYPES)}")
    return Recurrence(type_.choice(RECURRENCE_TYPES), given.at("cron").text(_LONGEST_TITLE))


def _not_empty(listed: Reader, noun: str) -> Reader:
    if not listed.items():
        raise listed.error(f"is empty; give at least one {noun}")
    return listed


def _at_most(listed: Reader, most: int) -> list[Reader]:
    if len(items := listed.items()) > most:
        raise listed.error(f"has {len(items)} items; use at most {most}")
    return items


def _each_named(listed: Reader, most: int, decode: Callable[[Reader], Named]) -> tuple[Named, ...]:
    found: dict[str, Named] = {}
    for item in _at_most(listed, most):
        part = decode(item)
        if found.setdefault(part.name, part) is not part:
            raise item.at("name").error(f'"{part.name}" is used twice; give each its own')
    return tuple(found.values())


def _names(listed: Reader, rule: NameRule) -> tuple[str, ...]:
    _at_most(listed, _MOST_NAMES)
    return listed.distinct_names(rule)


def _check_known(listed: Reader, noun: str, known: Collection[str]) -> None:
    for item in listed.items():
        if item.value not in known:
            advice = f"use one of {shortened(', '.join(known), 200)}" if known else "declare it"
            raise item.error(f'there is no {noun} "{item.value}"; {advice}')


def _check_requests(name: str, sync_set: SyncSet, stage: Stage, listed: Reader) -> None:
    requests = requests_of(name, sync_set, stage)
    for request, item in zip(requests.values(), listed.items(), strict=True):
        try:
            request.check()
        except (BadInput, LimitExceeded) as error:
            field, _, problem = str(error).partition(": ")
            raise item.at(field).error(problem) from None
    try:
        check_roles(requests)
    except BadInput as error:
        raise listed.error(error.problem) from None


def _check_recurring_job(sync_set: SyncSet, spec: Reader) -> None:
    why = "in a recurring job, which is a sync set with `recurrence`"
    for key in ("schedule", "ponds"):
        if spec.at(key).value:
            raise spec.at(key).error(f"cannot be set {why}")
    if sum(len(stage.roles) for stage in sync_set.stages) > 1:
        raise spec.at("stages").error(f"must be one stage with one role {why}")


def _encode(fields: Fields, manifest: Document) -> Fields:
    """Mappings merge, so that `paused` can be set by itself. Nulls in lists are not stored."""
    stored = manifest["spec"]
    return {key: _without_nulls(merged(stored.get(key), value)) for key, value in fields.items()}


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


SYNC_SETS = Kind(
    resource=moorage_resource("SyncSet", "syncsets"),
    noun="sync set",
    is_optional=True,
    spec=_SPEC,
    paths={key: ("spec", key) for key in _SPEC},
    decode=_decode,
    encode=_encode,
    warnings=lambda value: list(oddities(value)),
)
