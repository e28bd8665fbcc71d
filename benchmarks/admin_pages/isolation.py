"""Shows that no answer needs Keycloak or Kubernetes, by freezing both."""

import contextlib
from collections.abc import Sequence

from benchmarks.admin_pages.pages import Page
from benchmarks.admin_pages.timing import Trial
from benchmarks.admin_pages.wire import Connection, encode
from benchmarks.harness.programs import child, frozen

# Less than any time-out of Moorage's, so that a call which it gives up on cannot go unseen.
_PATIENCE_SECONDS = 1
_ASKS_KEYCLOAK = Page("control", "{ me { apiTokenCount } }", {})


def slowest_while_frozen(trials: Sequence[Trial], port: int, path: str, token: str) -> float:
    """In seconds. A query that does call Keycloak must hang meanwhile, or this proves nothing."""
    slowest = 0.0
    with (
        frozen([child("java")]),
        frozen([child("kube-apiserver")]),
        contextlib.closing(Connection(port, _PATIENCE_SECONDS)) as moorage,
    ):
        for trial in trials:
            answer, seconds = moorage.exchange(trial.to_moorage)
            assert answer == trial.answer, f"{trial.name}: {answer[:300]!r}"
            slowest = max(slowest, seconds)
        try:
            moorage.exchange(encode(_ASKS_KEYCLOAK, path, token))
        except TimeoutError:
            return slowest
    raise AssertionError("A query that calls Keycloak was answered while Keycloak was frozen.")
