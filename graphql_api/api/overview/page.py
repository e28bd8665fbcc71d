"""The overview's page."""

from pathlib import Path

from graphql_api.api.pages.assets import PACKAGES, asset_files
from graphql_api.api.pages.page import Page

QUERIES = Path(__file__).with_name("queries.graphql")


def overview_page(*, issuer: str, client_id: str) -> Page:
    return Page(
        "overview",
        folder=Path(__file__).with_name("static"),
        libraries=asset_files(each for each in PACKAGES if each.name != "graphiql"),
        issuer=issuer,
        client_id=client_id,
        settings={"queries": QUERIES.read_text("utf-8")},
        # With trusted types and no policy for them, the browser parses no string as HTML.
        policy="style-src 'self'; img-src 'self'; "
        "require-trusted-types-for 'script'; trusted-types 'none'",
    )
