"""A process's log: a line of JSON for each event, with its request's id and without secrets."""

import contextlib
import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from datetime import UTC, datetime

from graphql_api.app.environment import LogFormat, ProcessSettings
from graphql_api.base.documents import Document
from graphql_api.identity.api_tokens import TOKEN_PREFIX

# Moorage logs no credential itself. This is for what a library puts in an exception.
_CREDENTIALS = (
    rf"{TOKEN_PREFIX}[-\w]{{30,}}",
    r"eyJ[-\w]+\.[-\w]+\.[-\w]*",
    r"(?<=Bearer )[^\s\"'\\]+",
)
# Hiding a shorter one would garble ordinary words.
_SHORTEST_HIDDEN = 6

_request: ContextVar[tuple[str, Document] | None] = ContextVar("request", default=None)


@contextlib.contextmanager
def serving(request_id: str) -> Iterator[Document]:
    """All that is logged inside carries the id. It yields what `note` is told meanwhile."""
    notes: Document = {}
    reset = _request.set((request_id, notes))
    try:
        yield notes
    finally:
        _request.reset(reset)


def current_request_id() -> str | None:
    request = _request.get()
    return request[0] if request else None


def note(**facts: object) -> None:
    """Add to the line that is logged when the current request ends."""
    if request := _request.get():
        request[1].update((name, fact) for name, fact in facts.items() if fact is not None)


def note_field(name: str) -> None:
    if (request := _request.get()) and name not in request[1].setdefault("fields", []):
        request[1]["fields"].append(name)


class LineFormatter(logging.Formatter):
    def __init__(self, style: LogFormat, secrets: Iterable[str]) -> None:
        super().__init__()
        self._as_json = style is LogFormat.JSON
        known = sorted((each for each in secrets if len(each) >= _SHORTEST_HIDDEN), key=len)
        self._secret = re.compile("|".join([*map(re.escape, reversed(known)), *_CREDENTIALS]))

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": self._hidden(record.getMessage()),
        }
        facts = {"request_id": current_request_id(), **getattr(record, "facts", {})}
        facts = {name: fact for name, fact in facts.items() if fact is not None}
        trace = self._hidden(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            return json.dumps(line | facts | ({"exception": trace} if trace else {}))
        words = [*line.values(), *(f"{name}={json.dumps(fact)}" for name, fact in facts.items())]
        return f"{' '.join(words)}\n{trace}".rstrip()

    def _hidden(self, text: str) -> str:
        return self._secret.sub("[hidden]", text)


def configure_logging(settings: ProcessSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(settings.log_format, settings.secrets))
    # Libraries stay at warnings, since below that they log whole requests.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("graphql_api").setLevel(settings.log_level.upper())
    logging.captureWarnings(capture=True)
