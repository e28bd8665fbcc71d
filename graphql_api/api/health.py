"""Moorage's own state: as a query, and as probes."""

import strawberry
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, root
from graphql_api.app import health


@strawberry.type(description="Moorage's copy, in memory, of part of a store.")
class MirrorHealth:
    name: str = about("What it is a copy of.")
    fresh: bool = about("While it is not, reads go on, but grants and admissions wait or fail.")
    stale_seconds: float = about("How long it has been stale.")
    problem: str | None = about("Why it is stale. Only administrators are told.")


@strawberry.type(description="The state of the replica that answers.")
class Health:
    ok: bool = about("Whether every mirror is fresh.")
    mirrors: list[MirrorHealth] = about("The copies that queries are answered from.")

    @computed
    async def findings(self, info: Info) -> list[str]:
        """Malformed objects, roles without definitions, unknown pods and unfinished changes.
        Empty for all but administrators.
        """
        return await info.context.services.health.findings() if info.context.caller.sees_all else []


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    def health(self, info: Info) -> Health:
        """Whether Moorage is in touch with Kubernetes, Keycloak and its database."""
        mirrors = [
            MirrorHealth(
                name=each.name,
                fresh=each.fresh,
                stale_seconds=each.stale_seconds,
                problem=each.problem if info.context.caller.sees_all else None,
            )
            for each in info.context.services.health.mirrors
        ]
        return Health(ok=all(mirror.fresh for mirror in mirrors), mirrors=mirrors)


def health_routes(state: health.Health) -> list[Route]:
    async def alive(_request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def ready(_request: Request) -> Response:
        return PlainTextResponse(*(("ok\n", 200) if state.is_ready else ("not ready\n", 503)))

    return [Route("/healthz", alive), Route("/api/health", alive), Route("/readyz", ready)]
