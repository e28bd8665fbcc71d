"""The sign-in behind `primehub config generate-token`."""

import base64
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from graphql_api.api.callers import Callers, origin_of
from graphql_api.api.errors import http_error
from graphql_api.app.settings import Settings
from graphql_api.base.errors import MoorageError
from graphql_api.identity.offline_tokens import OfflineTokens

_PREFIX = "/oidc/auth-flow"
_LARGEST_BODY = 10_000
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def token_routes(
    tokens: OfflineTokens, callers: Callers, settings: Settings, graphql_path: str
) -> list[Route]:
    def callback_url(request: Request) -> str:
        return f"{origin_of(request, settings.public_url)}{_PREFIX}/callback"

    async def start(request: Request) -> Response:
        query = {
            "client_id": tokens.issuing_client,
            "response_type": "code",
            "scope": "openid offline_access",
            "redirect_uri": callback_url(request),
        }
        # The SDK looks for exactly this status.
        return RedirectResponse(
            f"{settings.issuer}/protocol/openid-connect/auth?{urlencode(query)}", 302
        )

    async def show_code(request: Request) -> Response:
        if "code" not in request.query_params:
            return PlainTextResponse("The sign-in failed. Start it again.\n", 400, _PRIVATE)
        code = base64.b64encode(request.url.query.encode()).decode()
        text = f"Paste this code where `generate-token` asks for it, within a minute:\n\n{code}\n"
        return PlainTextResponse(text, 200, _PRIVATE)

    async def exchange(request: Request) -> Response:
        try:
            callers.charge_stranger(request)
            pasted = dict(parse_qsl((await request.body()).decode()))["code"]
            code = dict(parse_qsl(base64.b64decode(pasted).decode()))["code"]
            token = await tokens.issue(code, callback_url(request))
        except (ValueError, KeyError):
            token = None
        except MoorageError as error:
            return JSONResponse(*http_error(error))
        if token is None:
            return PlainTextResponse("Bad Request", 400)  # The SDK knows failure by these words.
        endpoint = origin_of(request, settings.public_url) + graphql_path
        return JSONResponse({"api-token": token, "endpoint": endpoint}, 200, _PRIVATE)

    return [
        Route(f"{_PREFIX}/request", start),
        Route(f"{_PREFIX}/callback", show_code),
        Route(f"{_PREFIX}/exchange", exchange, methods=["POST"], max_body_size=_LARGEST_BODY),
    ]
