"""The checks of a sync set that depend on the site: grants, secrets, quotas and ponds."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from graphql_api.base.errors import BadInput, Forbidden, NeverFits, NotFound
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.ponds import Ponds
from graphql_api.pipelines.requests import requests_of
from graphql_api.pods.launcher import Launcher

_FIELDS_BY_NOUN = {INSTANCE_TYPES.noun: "instanceType", IMAGES.noun: "image"}


@dataclass(frozen=True)
class Checks:
    launcher: Launcher
    ponds: Ponds

    async def check(self, caller: Caller, group: Group, name: str, sync_set: SyncSet) -> None:
        """Raises what a launch of any of its stages would. `caller` is who it would run as."""
        sync_set = replace(sync_set, group=group.id)
        if sync_set.recurrence:
            # PrimeHub saves a recurring job that lacks a grant, and calls it invalid.
            with contextlib.suppress(Forbidden):
                roles = requests_of(name, sync_set, sync_set.stages[0])
                await self.launcher.check_roles(caller, roles)
            return
        self.ponds.check(caller, group, sync_set)
        for index, stage in enumerate(sync_set.stages):
            where, roles = f"stages[{index}]", requests_of(name, sync_set, stage)
            for position, request in enumerate(roles.values()):
                with _located(where, f"{where}.roles[{position}]"):
                    await self.launcher.resolve(caller, request)
            try:
                await self.launcher.check_roles(caller, roles)
            except NeverFits as error:
                message = f'{where}: the stage "{stage.name}" could never start. {error}'
                raise NeverFits(message, error.obstacles) from None


@contextlib.contextmanager
def _located(stage: str, role: str) -> Iterator[None]:
    """A launch's errors name its own fields, which here lie within a stage or a role."""
    try:
        yield
    except BadInput as error:
        if error.field.startswith("group"):
            raise
        within = stage if error.field == "activeDeadlineSeconds" else role
        raise BadInput(f"{within}.{error.field}", error.problem) from None
    except NotFound as error:
        if not (field := _FIELDS_BY_NOUN.get(error.kind)):
            raise
        raise BadInput(f"{role}.{field}", f'there is no {error.kind} "{error.name}"') from None
    except Forbidden as error:
        raise Forbidden(f"{role}.{error}") from None
