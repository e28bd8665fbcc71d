"""The playground's page."""

from pathlib import Path

from graphql_api.api.pages.assets import PACKAGES, asset_files
from graphql_api.api.pages.page import Page

EXAMPLES = Path(__file__).with_name("examples")


def playground_page(*, issuer: str, client_id: str) -> Page:
    examples = [file.read_text("utf-8") for file in sorted(EXAMPLES.glob("*.graphql"))]
    return Page(
        "playground",
        folder=Path(__file__).with_name("static"),
        libraries=asset_files(PACKAGES),
        issuer=issuer,
        client_id=client_id,
        settings={"examples": examples},
        policy="style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src data:",
    )
