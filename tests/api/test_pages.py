"""The overview's and the playground's pages and files, without a browser."""

import json
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Route

from graphql_api.api.overview.page import overview_page
from graphql_api.api.pages.assets import ensure_assets
from graphql_api.api.playground.page import EXAMPLES, playground_page

ISSUER = "http://127.0.0.1:8180/realms/moorage"
TYPES = {".css": "text/css", ".js": "javascript", ".svg": "image/svg"}


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._attributes: list[tuple[str, str | None]] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._attributes += attrs

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self._attributes if name in names and value]


def visitor(issuer: str = ISSUER, client_id: str = "moorage-playground") -> httpx.AsyncClient:
    playground = playground_page(issuer=issuer, client_id=client_id)
    overview = overview_page(issuer=issuer, client_id=client_id)
    pages = {"/api/graphql": playground, "/": overview, "/api/overview": overview}
    routes = [Route(path, page.respond) for path, page in pages.items()]
    app = Starlette(routes=[*routes, playground.files, overview.files])
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


@pytest.fixture(scope="module", autouse=True)
def assets() -> None:
    ensure_assets()


@pytest.mark.parametrize("path", ["/api/graphql", "/", "/api/overview"])
async def test_a_page_names_only_our_own_files_under_api_also_behind_a_prefix(path: str) -> None:
    async with visitor() as client:
        links = Page((await client.get(path)).text).values("src", "href")
        assert any(link.endswith("/oidc-client-ts.min.js") for link in links)
        for link in links:
            address = urljoin(f"/prefix{path}", link)
            assert address.startswith("/prefix/api/")
            file = await client.get(address.removeprefix("/prefix"))
            assert file.status_code == 200
            assert TYPES[Path(link).suffix] in file.headers["content-type"]


@pytest.mark.parametrize("name", ["", "page.py", "%2e%2e/page.py", "react-18.2.0.tgz"])
async def test_no_other_file_is_served(name: str) -> None:
    async with visitor() as client:
        assert (await client.get(f"/api/playground/{name}")).status_code == 404


async def test_the_pages_may_talk_only_to_moorage_and_keycloak() -> None:
    async with visitor() as client:
        pages = [await client.get(path) for path in ("/api/graphql", "/")]
    playground, overview = (page.headers["content-security-policy"] for page in pages)
    wanted = {"default-src 'none'", "connect-src 'self' http://127.0.0.1:8180"}
    assert wanted <= set(playground.split("; "))
    assert wanted | {"require-trusted-types-for 'script'"} <= set(overview.split("; "))
    assert "unsafe" not in overview


async def test_settings_arrive_as_text() -> None:
    markup = "\"'></div><script>alert('{files} &amp; é')</script>"
    async with visitor(ISSUER + markup, markup) as client:
        text = (await client.get("/api/graphql")).text
    assert "<script>" not in text
    (settings,) = Page(text).values("data-settings")
    assert json.loads(settings) == {
        "issuer": ISSUER + markup,
        "clientId": markup,
        "examples": [file.read_text() for file in sorted(EXAMPLES.glob("*.graphql"))],
    }


async def test_without_its_files_the_page_says_how_to_get_them(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MOORAGE_CACHE_DIR", str(tmp_path))
    async with visitor() as client:
        page = await client.get("/api/graphql")
        file = await client.get("/api/playground/graphiql-3.8.3/graphiql.min.js")
    assert (page.status_code, file.status_code) == (503, 404)
    assert "moorage fetch-playground" in page.text
