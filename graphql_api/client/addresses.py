"""One spelling for each server's address, since credentials are filed under it."""

import ipaddress

import httpx

from graphql_api.base.errors import BadInput
from graphql_api.client.api import GRAPHQL_PATH


def server_url(field: str, text: str) -> str:
    """It may lack the scheme, or end in the API's path as the playground's address does."""
    text = text.strip()
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
        if "://" not in text and is_loopback(str(url)):
            url = httpx.URL(f"http://{text}")
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    is_whole = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    if not is_whole or url.userinfo or "%" in url.host:
        raise BadInput(field, "must be an address such as https://moorage.example.com")
    path = url.path.rstrip("/").removesuffix(GRAPHQL_PATH)
    return f"{url.scheme}://{url.netloc.decode()}{path}"


def is_loopback(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
