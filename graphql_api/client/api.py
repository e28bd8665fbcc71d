"""A client of Moorage's public API."""

import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Any, Self

import httpx

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, MoorageError, Unavailable

GRAPHQL_PATH = "/api/graphql"
JOB_LOG_PATH = "/api/logs/namespaces/{namespace}/phjobs/{id}"

_TIMEOUT_SECONDS = 60
# A log has no heartbeat, so only a long silence tells of a connection that has died unseen.
_SILENCE_SECONDS = 600
# A whole site is applied one object after another.
_BULK_SECONDS = 3600
_LARGEST_PAGE = 1000
_CODE = re.compile("[A-Z_]+")


class ApiError(MoorageError):
    """The first error of an answer."""

    def __init__(self, error: Document) -> None:
        super().__init__(error["message"])
        self.extensions: Document = error.get("extensions") or {}
        self.code: str | None = self.extensions.get("code")

    @property
    def is_too_frequent(self) -> bool:
        return self.extensions.get("limit") == "request rate"


def is_passing(error: Exception) -> bool:
    """Whether the same request may succeed a little later."""
    if not isinstance(error, ApiError):
        return isinstance(error, Unavailable)
    return error.is_too_frequent or error.code in ("UNAVAILABLE", "INTERNAL_SERVER_ERROR")


def http_client(*, trust_env: bool = False) -> httpx.AsyncClient:
    """With `trust_env`, it honours HTTPS_PROXY, SSL_CERT_FILE and their like."""
    return httpx.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=trust_env)


@contextlib.contextmanager
def expecting_answer(service: str, url: str) -> Iterator[None]:
    """Turns a broken connection, or an answer of some other shape, into `Unavailable`."""
    try:
        yield
    except UnicodeEncodeError:
        raise BadInput("The input", "has bytes that are not UTF-8") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
        if not isinstance(error, httpx.RequestError):
            problem = f"{url} did not answer as {service} does"
            if isinstance(error, httpx.HTTPStatusError):
                problem += f" (HTTP {error.response.status_code})"
        elif "CERTIFICATE_VERIFY_FAILED" in str(error):
            problem = f"the certificate of {url} is not trusted; name its CA in SSL_CERT_FILE"
        else:
            problem = f"{url} did not answer"
        raise Unavailable(service, problem, in_doubt=True) from error


class Client:
    def __init__(self, http: httpx.AsyncClient, url: str, token: str) -> None:
        """`url` is the server's origin."""
        self.url = url.rstrip("/")
        self.token = token
        self._http = http

    def with_token(self, token: str) -> Self:
        return type(self)(self._http, self.url, token)

    def allow_bulk_work(self) -> None:
        """Wait much longer for answers."""
        self._http.timeout = httpx.Timeout(_TIMEOUT_SECONDS, read=_BULK_SECONDS)

    async def execute(self, query: str, /, **variables: Any) -> Document:
        headers = await self._headers()
        with expecting_answer("Moorage", self.url):
            response = await self._http.post(
                self.url + GRAPHQL_PATH,
                json={"query": query, "variables": variables},
                headers=headers,
            )
            _raise_if_refused(response)
            return _data(response.json())

    async def field(self, query: str, /, **variables: Any) -> Any:
        """The value of a document's only root field."""
        data = await self.execute(query, **variables)
        with expecting_answer("Moorage", self.url):
            [value] = data.values()
        return value

    async def rows(self, query: str, /, most: int = 2**31, **variables: Any) -> list[Document]:
        """The nodes of a connection's pages. The document takes `$first` and `$after`."""
        found: list[Document] = []
        page_info = {"hasNextPage": True, "endCursor": None}
        while page_info["hasNextPage"] and len(found) < most:
            first = min(most - len(found), _LARGEST_PAGE)
            page = await self.field(query, first=first, after=page_info["endCursor"], **variables)
            found += (edge["node"] for edge in page["edges"])
            page_info = page["pageInfo"]
        return found

    async def subscribe(self, query: str, /, **variables: Any) -> AsyncGenerator[Any, None]:
        """Each value of a subscription's root field, by server-sent events."""
        body = {"query": query, "variables": variables}
        async with self._stream("POST", GRAPHQL_PATH, "text/event-stream", json=body) as response:
            # Not `aiter_lines`, which also splits at the line separators that JSON may hold.
            partial = b""
            async for chunk in response.aiter_bytes():
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: {"):
                        [value] = _data(json.loads(line.removeprefix(b"data: "))).values()
                        yield value

    async def stream_text(self, path: str, /, **query: str) -> AsyncGenerator[str, None]:
        """What a route such as a job's log sends, as it comes."""
        timeout = httpx.Timeout(_TIMEOUT_SECONDS, read=_SILENCE_SECONDS)
        async with self._stream("GET", path, "text/plain", params=query, timeout=timeout) as answer:
            async for text in answer.aiter_text():
                yield text

    @contextlib.asynccontextmanager
    async def _stream(
        self, method: str, path: str, media_type: str, **options: Any
    ) -> AsyncIterator[httpx.Response]:
        headers = await self._headers() | {"Accept": media_type}
        with expecting_answer("Moorage", self.url):
            request = self._http.stream(method, self.url + path, headers=headers, **options)
            async with request as response:
                is_stream = response.headers.get("Content-Type", "").startswith(media_type)
                if not (response.is_success and is_stream):
                    await response.aread()
                    _raise_if_refused(response)
                    _raise_own_error(response.json())
                    raise ValueError(f"not {media_type}")
                yield response

    async def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


def _raise_if_refused(response: httpx.Response) -> None:
    if not response.is_success:
        with contextlib.suppress(ValueError):
            _raise_own_error(response.json())
        response.raise_for_status()


def _raise_own_error(answer: object) -> None:
    """A proxy may answer with JSON too. Only Moorage's errors are raised, known by their codes."""
    match answer:
        case {"errors": [{"message": str(), "extensions": {"code": str(code)}} as error, *_]}:
            pass
        case {"message": str(message), "code": str(code)}:  # Of a route outside GraphQL.
            error = {"message": message, "extensions": {"code": code}}
        case _:
            return
    if _CODE.fullmatch(code):
        raise ApiError(error)


def _data(answer: Document) -> Document:
    _raise_own_error(answer)
    if "errors" in answer:
        raise ValueError("errors without a code")
    return dict(answer["data"])
