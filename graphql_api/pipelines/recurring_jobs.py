"""PrimeHub's recurring jobs: the sync sets that have a `recurrence`, under a job's field names."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from graphql_api.base.documents import Document, merged
from graphql_api.base.errors import BadInput, Conflict, Forbidden, NotFound
from graphql_api.base.names import new_id
from graphql_api.definitions.kind import Fields
from graphql_api.identity.caller import Caller
from graphql_api.pipelines.editor import SyncSetEditor
from graphql_api.pipelines.kind import MAIN, SYNC_SETS
from graphql_api.pipelines.recurrence import INACTIVE
from graphql_api.pipelines.requests import requests_of, unscheduled
from graphql_api.pipelines.sync_sets import Entry, SyncSets
from graphql_api.pods.launcher import Launcher
from graphql_api.workloads.model import Workload

NOUN = "recurring job"

_BLANK: Document = {"stages": [{"name": MAIN, "roles": [{}]}], "recurrence": {"type": INACTIVE}}
_WITHIN_THE_STAGE = re.compile(r"^stages\[0\]\.(roles\[0\]\.)?")


@dataclass(frozen=True)
class RecurringJobs:
    """As in PrimeHub, they are for the members of their group, and for no other administrator."""

    sync_sets: SyncSets
    editor: SyncSetEditor
    launcher: Launcher

    async def all(self, caller: Caller) -> list[Entry]:
        """The last saved first."""
        entries = await self.sync_sets.of_groups(*caller.groups())
        own = [each for each in entries if each.is_recurring_job and each.is_visible_to(caller)]
        return sorted(own, key=lambda each: each.saved_at, reverse=True)

    async def get(self, caller: Caller, name: str) -> Entry:
        entry = await self.sync_sets.get(name)
        if not (entry and entry.is_recurring_job):
            raise NotFound(NOUN, name)
        if not (entry.has_member(caller) and entry.is_visible_to(caller)):
            raise Forbidden("That recurring job is another group's, or beyond this token's scopes.")
        return entry

    async def create(self, caller: Caller, fields: Fields) -> Entry:
        if not (group := fields.get("groupId")):
            raise BadInput("groupId", "is missing; every job needs one")
        spec = {"recurrence": _BLANK["recurrence"], **_as_sync_set(fields, _BLANK), "group": group}
        with _in_primehub_terms():
            return await self.editor.create(caller, f"recurrence-{new_id(6)}", spec)

    async def update(self, caller: Caller, name: str, fields: Fields) -> Entry:
        group, wanted = (await self.get(caller, name)).group, fields.get("groupId")
        if wanted and caller.directory.find_group(wanted) != group:
            raise BadInput("groupId", f"cannot change; create another {NOUN}")
        with _in_primehub_terms():
            return await self.editor.update(
                caller, name, lambda spec: _as_sync_set(fields, spec), digest=None
            )

    async def delete(self, caller: Caller, name: str) -> None:
        await self.get(caller, name)
        with _in_primehub_terms():
            await self.editor.delete(caller, name)

    async def run(self, caller: Caller, name: str) -> Workload:
        """An ordinary job of the caller's, which neither waits for a timed one nor holds it up."""
        await self.get(caller, name)
        entry = await self.sync_sets.settled(name)
        if entry.doubt or not (entry.value and entry.group):
            raise Conflict(f'The {NOUN} "{name}" cannot run. {entry.doubt}')
        value = replace(entry.value, group=entry.group.id)
        [request] = requests_of(name, value, value.stages[0]).values()
        [job] = await self.launcher.launch(caller, unscheduled(request))
        return job


def _as_sync_set(fields: Fields, spec: Document) -> Fields:
    def given(*keys: str) -> Document:
        return {key: fields[key] for key in keys if key in fields}

    stage = merged(spec["stages"][0], given("activeDeadlineSeconds"))
    stage["roles"] = [merged(stage["roles"][0], given("instanceType", "image", "command"))]
    changed = {**given("displayName"), "stages": [stage]}
    if "recurrence" in fields:
        # Without one it would no longer be a recurring job.
        changed["recurrence"] = fields["recurrence"] or {"type": INACTIVE, "cron": None}
    return changed


@contextlib.contextmanager
def _in_primehub_terms() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(_WITHIN_THE_STAGE.sub("", error.field), error.problem) from None
    except NotFound as error:
        raise (NotFound(NOUN, error.name) if error.kind == SYNC_SETS.noun else error) from None
