"""The playground's page, and the routes of the files that it loads."""

import html
import json
from pathlib import Path
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from graphql_api.api.playground.assets import asset_files

EXAMPLES = Path(__file__).with_name("examples")

_PREFIX = "/api/playground"
_OWN_FILES = {
    name: Path(__file__).with_name("static") / name for name in ("playground.css", "playground.js")
}
_ADVICE = (
    "The playground's files are missing. Run `moorage fetch-playground` on the server, "
    "then reload this page. The API itself works without them.\n"
)
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Moorage playground</title>
<link rel="icon" href="data:,">
{files}
</head>
<body>
<div id="playground" data-settings="{settings}"></div>
<noscript>The playground needs JavaScript.</noscript>
</body>
</html>
"""


class Playground:
    def __init__(self, *, issuer: str, client_id: str) -> None:
        self.routes: list[BaseRoute] = [Route(f"{_PREFIX}/{{name:path}}", self._file)]
        self._files = asset_files() | _OWN_FILES
        examples = [file.read_text("utf-8") for file in sorted(EXAMPLES.glob("*.graphql"))]
        settings = {"issuer": issuer, "clientId": client_id, "examples": examples}
        self._html = _PAGE.format(
            files="\n".join(filter(None, map(_tag, self._files))),
            settings=html.escape(json.dumps(settings)),
        )
        self._policy = _content_policy(issuer)

    def page(self) -> Response:
        headers = {"Cache-Control": "no-store"}
        if not all(file.is_file() for file in self._files.values()):
            return PlainTextResponse(_ADVICE, 503, headers)
        return HTMLResponse(self._html, 200, headers | {"Content-Security-Policy": self._policy})

    def _file(self, request: Request) -> Response:
        name = request.path_params["name"]
        file = self._files.get(name)
        if file is None or not file.is_file():
            return PlainTextResponse("Not Found", 404)
        # A third-party file has its version in its name.
        caching = "no-cache" if name in _OWN_FILES else "max-age=31536000, immutable"
        return FileResponse(file, headers={"Cache-Control": caching})


def _tag(name: str) -> str | None:
    if name.endswith(".js"):
        return f'<script defer src="{_PREFIX}/{name}"></script>'
    if name.endswith(".css"):
        return f'<link rel="stylesheet" href="{_PREFIX}/{name}">'
    return None


def _content_policy(issuer: str) -> str:
    """The page holds a token, so it runs only our scripts, and talks only to us and Keycloak."""
    address = urlsplit(issuer)
    keycloak = quote(f"{address.scheme}://{address.netloc}", safe=":/[]")
    return (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        f"img-src data:; font-src data:; connect-src 'self' {keycloak}; "
        "base-uri 'none'; frame-ancestors 'none'"
    )
