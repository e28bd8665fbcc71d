"""Puts together the guard, for a site that has given it a certificate."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphql_api.app.loops import Loop, every, watches
from graphql_api.app.management import Management
from graphql_api.app.settings import Settings
from graphql_api.backends.coordination import Leadership
from graphql_api.backends.mirror import Mirror
from graphql_api.base.errors import BadInput
from graphql_api.foreign.guard.certificate import Certificate
from graphql_api.foreign.guard.listener import Listener
from graphql_api.foreign.guard.namespaces import GuardedNamespaces


@dataclass(frozen=True)
class Guarding:
    """Empty where there is no guard."""

    mirrors: Sequence[Mirror[Any]] = ()
    loops: dict[str, Loop] = field(default_factory=dict)
    findings: Callable[[], Iterable[str]] = tuple


@contextlib.asynccontextmanager
async def open_guard(
    settings: Settings, management: Management, leadership: Leadership
) -> AsyncIterator[Guarding]:
    if not (settings.guard_certificate and settings.guard_key):
        yield Guarding()
        return
    try:
        tls = Certificate(settings.guard_certificate, settings.guard_key).context
    except BadInput as error:
        raise BadInput("MOORAGE_GUARD_CERTIFICATE and MOORAGE_GUARD_KEY", error.problem) from None
    namespaces = GuardedNamespaces(
        kube=management.stores.kube,
        trees=management.trees,
        spared=management.namespaces,
        leadership=leadership,
    )
    listener = Listener(management.inventory, namespaces)
    host, port = settings.host, settings.guard_port
    async with contextlib.AsyncExitStack() as cleanup:
        try:
            await cleanup.enter_async_context(listener.listening(host, port, tls))
        except OSError as error:
            problem = f"{host}:{port} cannot be listened on: {os.strerror(error.errno or 0)}"
            raise BadInput("MOORAGE_GUARD_PORT", problem) from None
        loops = {"the guarded namespaces": every(0.1, namespaces.reconcile)}
        yield Guarding(
            [namespaces.mirror], loops | watches([namespaces.mirror]), namespaces.findings
        )
