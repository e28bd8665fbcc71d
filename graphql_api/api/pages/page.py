"""A page that signs in through Keycloak, and the routes of the files that it loads."""

import html
import json
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from graphql_api.base.documents import Document

_SHARED = Path(__file__).with_name("static")
_ADVICE = (
    "This page's files are missing. Run `moorage fetch-playground` on the server, "
    "then reload. The API itself works without them.\n"
)
_HTML = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Moorage {name}</title>
<link rel="icon" href="{folder}/icon.svg">
{files}
</head>
<body>
<div id="page" data-settings="{settings}"></div>
<noscript>The {name} needs JavaScript.</noscript>
</body>
</html>
"""


class Page:
    def __init__(
        self,
        name: str,
        *,
        folder: Path,
        libraries: Mapping[str, Path],
        issuer: str,
        client_id: str,
        settings: Document,
        policy: str,
    ) -> None:
        """It starts from NAME.js in `folder`. `policy` adds to its content security policy."""
        self._name = name
        self._libraries = libraries
        self._own = {file.name: file for file in sorted([*_SHARED.iterdir(), *folder.iterdir()])}
        self._settings = json.dumps({"issuer": issuer, "clientId": client_id, **settings})
        self._policy = f"{_content_policy(issuer)}; {policy}"
        # Under /api, which every ingress routes here.
        self.files = Route(f"/api/{name}/{{name:path}}", self._file)

    def respond(self, request: Request) -> Response:
        headers = {"Cache-Control": "no-store"}
        if not all(file.is_file() for file in self._libraries.values()):
            return PlainTextResponse(_ADVICE, 503, headers)
        # Relative, so that the page also works behind a proxy that strips a prefix.
        folder = "../" * (request.scope["path"].count("/") - 1) + f"api/{self._name}"
        text = _HTML.format(
            name=self._name,
            folder=folder,
            files="\n".join(self._tags(folder)),
            settings=html.escape(self._settings),
        )
        return HTMLResponse(text, 200, headers | {"Content-Security-Policy": self._policy})

    def _tags(self, folder: str) -> list[str]:
        styles = [name for name in (*self._libraries, *self._own) if name.endswith(".css")]
        scripts = [name for name in self._libraries if name.endswith(".js")]
        return [
            *(f'<link rel="stylesheet" href="{folder}/{name}">' for name in styles),
            *(f'<script defer src="{folder}/{name}"></script>' for name in scripts),
            f'<script type="module" src="{folder}/{self._name}.js"></script>',
        ]

    def _file(self, request: Request) -> Response:
        name = request.path_params["name"]
        file = self._own.get(name) or self._libraries.get(name)
        if file is None or not file.is_file():
            return PlainTextResponse("Not Found", 404)
        # A library has its version in its name.
        caching = "no-cache" if name in self._own else "max-age=31536000, immutable"
        return FileResponse(file, headers={"Cache-Control": caching})


def _content_policy(issuer: str) -> str:
    """The page holds a token, so it runs only our scripts, and talks only to us and Keycloak."""
    address = urlsplit(issuer)
    keycloak = quote(f"{address.scheme}://{address.netloc}", safe=":/[]")
    return (
        f"default-src 'none'; script-src 'self'; connect-src 'self' {keycloak}; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
