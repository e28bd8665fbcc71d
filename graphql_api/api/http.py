"""The HTTP routes."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from graphql_api.api.callers import Callers
from graphql_api.api.cray.routes import cray_routes
from graphql_api.api.cray.routing import unrouted
from graphql_api.api.endpoint import Endpoint
from graphql_api.api.health import health_routes
from graphql_api.api.metrics import Metrics
from graphql_api.api.operations import Operations
from graphql_api.api.overview.page import overview_page
from graphql_api.api.playground.page import playground_page
from graphql_api.api.primehub.log_routes import log_routes
from graphql_api.api.primehub.token_routes import token_routes
from graphql_api.api.request_log import REQUEST_ID, RequestLog
from graphql_api.api.sign_in import sign_in_route
from graphql_api.api.sockets import SocketEndpoint
from graphql_api.app.services import Services
from graphql_api.app.settings import Settings
from graphql_api.client.api import GRAPHQL_PATH

_HEADERS = ("authorization", "content-type", REQUEST_ID, "x-primehub-use-cache", "x-primehub-job")


def create_app(services: Services, settings: Settings) -> ASGIApp:
    client_id = settings.keycloak_playground_client_id
    overview = overview_page(issuer=settings.issuer, client_id=client_id)
    playground = playground_page(issuer=settings.issuer, client_id=client_id)

    callers = Callers(services, settings)
    metrics = Metrics(services, callers)
    operations = Operations(services, settings, callers, metrics)

    async def to_playground(_request: Request) -> Response:
        return RedirectResponse(GRAPHQL_PATH, 302)

    app = Starlette(
        routes=[
            Route(GRAPHQL_PATH, Endpoint(operations, playground)),
            WebSocketRoute(GRAPHQL_PATH, SocketEndpoint(operations)),
            playground.files,
            overview.files,
            *health_routes(services.health),
            Route("/metrics", metrics.page),
            *log_routes(services.logs, callers),
            *token_routes(services.offline_tokens, callers, settings, GRAPHQL_PATH),
            sign_in_route(settings.issuer),
            *cray_routes(services.manifests.cray, services.uais, callers),
            Route("/", overview.respond),
            # For an ingress that leaves / to another application, such as PrimeHub's.
            Route("/api/overview", overview.respond),
            Route("/api/", to_playground),
        ],
        exception_handlers={404: unrouted, 405: unrouted},
        # Any origin: callers prove themselves by a header, never by a cookie.
        middleware=[
            Middleware(
                CORSMiddleware,
                allow_origins=["*"],
                allow_methods=["*"],
                allow_headers=_HEADERS,
                expose_headers=(REQUEST_ID, "Retry-After"),
            )
        ],
    )
    return RequestLog(app, metrics)
