"""The one table from the services' errors to what the caller reads."""

import logging
import math
from collections.abc import Collection, Mapping
from http import HTTPStatus

from graphql import FieldNode, GraphQLError, ValueNode
from starlette.responses import JSONResponse

from graphql_api.app.logs import current_request_id
from graphql_api.backends.kube import KUBERNETES
from graphql_api.base import errors
from graphql_api.base.documents import Document
from graphql_api.base.names import new_id, shortened

UNAUTHENTICATED = "UNAUTHENTICATED"
INVALID_DOCUMENT = "GRAPHQL_VALIDATION_FAILED"

_CODES: dict[type[errors.MoorageError], str] = {
    errors.Unauthenticated: UNAUTHENTICATED,
    errors.Forbidden: "FORBIDDEN",
    errors.BadInput: "BAD_USER_INPUT",
    errors.NotFound: "NOT_FOUND",
    errors.Conflict: "CONFLICT",
    errors.NeverFits: "NEVER_FITS",
    errors.LimitExceeded: "LIMIT_EXCEEDED",
    errors.Unavailable: "UNAVAILABLE",
}
# Any other refusal by a store is the site's to mend, not the caller's.
_CODES_BY_STATUS = {
    400: "BAD_USER_INPUT",
    404: "NOT_FOUND",
    409: "CONFLICT",
    413: "LIMIT_EXCEEDED",
    422: "BAD_USER_INPUT",
}
_PRIMEHUB_CONFLICTS = {
    "definition": "RESOURCE_CONFLICT",
    "persistentvolumeclaims": "PVC_CONFLICT",
    "group": "GROUP_CONFLICT_NAME",
    "username": "USER_CONFLICT_USERNAME",
    "email": "USER_CONFLICT_EMAIL",
}
_PRIMEHUB_PLURALS = {
    "instance type": "instancetypes",
    "image": "images",
    "dataset": "datasets",
    "job": "phjobs",
    "recurring job": "phschedules",
}
_PRIMEHUB_ABSENCES = {
    "user": "USER_NOT_EXIST",
    "email address of the user": "USER_EMAIL_NOT_EXIST",
    "secret": "RESOURCE_NOT_FOUND",
}
_STATUSES = {
    UNAUTHENTICATED: 401,
    "FORBIDDEN": 403,
    "BAD_USER_INPUT": 400,
    "NOT_FOUND": 404,
    "LIMIT_EXCEEDED": 429,
}
_PROBLEM_STATUSES = _STATUSES | {"CONFLICT": 409, "NEVER_FITS": 422}
_LONGEST_MESSAGE = 2000

log = logging.getLogger(__name__)


def format_error(error: GraphQLError, primehub_fields: Collection[str]) -> Document:
    cause = error.original_error
    extensions: Document = {}
    if isinstance(cause, errors.MoorageError):
        code, message = _code(cause), _with_notes(cause)
        if _root_field(error) in primehub_fields:
            code, message = _as_primehub(cause, code, message)
        extensions = _details(cause)
    elif error.path is None or _is_about_an_argument(error):
        code, message = INVALID_DOCUMENT, error.message
    else:
        reference = current_request_id() or new_id()
        log.error("request failed, reference %s", reference, exc_info=cause or error)
        code = "INTERNAL_SERVER_ERROR"
        message = f"Moorage failed. Its log has the details, under the reference {reference}."
    return {
        **error.formatted,
        "message": _sendable(message),
        "extensions": {"code": code, **extensions},
    }


def as_graphql_error(error: errors.MoorageError) -> GraphQLError:
    return GraphQLError(str(error), original_error=error)


def http_error(error: errors.MoorageError) -> tuple[Document, int]:
    """The body and status for one of PrimeHub's routes outside GraphQL."""
    code, message = _as_primehub(error, _code(error), str(error))
    return {"code": code, "message": message}, _STATUSES.get(_code(error), 503)


def problem_response(error: errors.MoorageError) -> JSONResponse:
    headers = {"Retry-After": retry_after(error)} if isinstance(error, errors.TooFrequent) else {}
    return problem(_PROBLEM_STATUSES.get(_code(error), 503), _with_notes(error), headers)


def problem(status: int, detail: str, headers: Mapping[str, str] | None) -> JSONResponse:
    """RFC 7807, for Cray's routes."""
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return JSONResponse(
        {**body, "detail": _sendable(detail)}, status, headers, "application/problem+json"
    )


def retry_after(error: errors.TooFrequent) -> str:
    return str(max(1, math.ceil(error.seconds_early)))


def _with_notes(error: errors.MoorageError) -> str:
    return " ".join([str(error), *getattr(error, "__notes__", ())])


def _sendable(message: str) -> str:
    """It may quote the input, and JSON cannot carry half of a surrogate pair."""
    return shortened(message, _LONGEST_MESSAGE).encode(errors="replace").decode()


def _is_about_an_argument(error: GraphQLError) -> bool:
    """A variable that is null where it may not be is noticed only once its field runs."""
    return any(isinstance(node, ValueNode) for node in error.nodes or ())


def _code(cause: errors.MoorageError) -> str:
    if isinstance(cause, errors.Rejected):
        return _CODES_BY_STATUS.get(cause.status, "UNAVAILABLE")
    return next(code for kind, code in _CODES.items() if isinstance(cause, kind))


def _details(cause: errors.MoorageError) -> Document:
    match cause:
        case errors.NeverFits():
            return {"obstacles": cause.obstacles}
        case errors.BadInput():
            return {"field": cause.field}
        case errors.LimitExceeded(limit=str()):
            return {"limit": cause.limit}
    return {}


def _root_field(error: GraphQLError) -> str | None:
    node = error.nodes[0] if error.nodes and len(error.path or ()) == 1 else None
    return node.name.value if isinstance(node, FieldNode) else None


def _as_primehub(cause: errors.MoorageError, code: str, message: str) -> tuple[str, str]:
    match cause:
        case errors.Forbidden():
            return "NOT_AUTH", f"Not Authorised! {message}"
        case errors.Conflict(over=taken) if taken in _PRIMEHUB_CONFLICTS:
            return _PRIMEHUB_CONFLICTS[taken], message
        case errors.NotFound(kind=kind, name=name) if kind in _PRIMEHUB_PLURALS:
            # PrimeHub's SDK matches these very words.
            return "RESOURCE_NOT_FOUND", f'{_PRIMEHUB_PLURALS[kind]}.primehub.io "{name}" not found'
        case errors.NotFound(kind=kind) if kind in _PRIMEHUB_ABSENCES:
            return _PRIMEHUB_ABSENCES[kind], message
        case errors.NeverFits():
            return "EXCEED_QUOTA", message
        case errors.BadInput(field=field) if field.startswith("tolerations"):
            return "REQUEST_BODY_INVALID", message
        case errors.Unavailable(service=service) if service == KUBERNETES:
            return "API_UNAVAILABLE", message
    return code, message
