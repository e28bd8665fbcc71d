"""Makes a command of a coroutine that talks to the server."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from graphql_api.cli.output import say

if TYPE_CHECKING:
    from graphql_api.client.session import Session

P = ParamSpec("P")
T = TypeVar("T")


def online(command: Callable[Concatenate["Session", P], Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """It supplies the first parameter, and Typer sees only the others."""

    @functools.wraps(command)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        return with_session(lambda api: command(api, *arguments, **options))

    _session, *others = inspect.signature(command).parameters.values()
    run.__signature__ = inspect.Signature(others)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in others}
    return run


def with_session(use: Callable[["Session"], Coroutine[Any, Any, T]], *, quiet: bool = False) -> T:
    import asyncio

    from graphql_api.client.servers import current_server
    from graphql_api.client.session import open_session

    server = current_server()
    if server.has_rivals and not quiet:
        say(f"Using {server.url}. Set MOORAGE_URL for another server.")

    async def connected() -> T:
        async with open_session(server) as api:
            return await use(api)

    return asyncio.run(connected())
