"""The HTTP routes."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from graphql_api.api.endpoint import Endpoint
from graphql_api.api.health import health_routes
from graphql_api.api.playground.page import Playground
from graphql_api.api.primehub.log_routes import log_routes
from graphql_api.api.primehub.token_routes import token_routes
from graphql_api.app.services import Services
from graphql_api.app.settings import Settings

GRAPHQL_PATH = "/api/graphql"

_LARGEST_BODY = 16 * 2**20
_HEADERS = ("authorization", "content-type", "x-primehub-use-cache", "x-primehub-job")


def create_app(services: Services, settings: Settings) -> Starlette:
    playground = Playground(
        issuer=settings.issuer, client_id=settings.keycloak_playground_client_id
    )

    async def to_playground(_request: Request) -> Response:
        return RedirectResponse(GRAPHQL_PATH, 302)

    return Starlette(
        routes=[
            Route(GRAPHQL_PATH, Endpoint(services, playground, settings.public_url)),
            *playground.routes,
            *health_routes(services.health),
            *log_routes(services),
            *token_routes(services.offline_tokens, settings, GRAPHQL_PATH),
            Route("/", to_playground),
            Route("/api/", to_playground),
        ],
        max_body_size=_LARGEST_BODY,
        # Any origin: callers prove themselves by a header, never by a cookie.
        middleware=[
            Middleware(
                CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=_HEADERS
            )
        ],
    )
