"""Reads the one file that Cray's client uploads."""

from collections.abc import AsyncGenerator

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from graphql_api.api.limits.bodies import read_body
from graphql_api.base.errors import BadInput

_LARGEST_FORM = 100_000


async def uploaded_text(request: Request, field: str) -> str | None:
    """None for a request without a body."""
    if not (body := await read_body(request)):
        return None
    if len(body) > _LARGEST_FORM:
        raise BadInput(field, f"comes in a body of over {_LARGEST_FORM:,} bytes; is it that file?")

    async def chunks() -> AsyncGenerator[bytes]:
        yield body

    wrong_form = BadInput(field, "must be the one part of a multipart/form-data body")
    if "content-type" not in request.headers:
        raise wrong_form
    try:
        form = await MultiPartParser(request.headers, chunks(), max_files=1, max_fields=1).parse()
    except (MultiPartException, FormParserError):
        raise wrong_form from None
    try:
        if [name for name, _part in form.multi_items()] != [field]:
            raise wrong_form
        part = form[field]
        if isinstance(part, UploadFile):
            return (await part.read()).decode(errors="replace")
        return part
    finally:
        await form.close()
