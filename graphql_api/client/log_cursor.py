"""Shows each part of a log once, though every new connection sends it from its start again."""

import re

_REMEMBERED = 8192
# So many characters are seldom the same by chance.
_TELLING = 256
# An older server ends a stream that breaks with a line of its own, which the log itself lacks.
_LAST_LINE = re.compile(r"\n[^\n]*\n\Z")


class LogCursor:
    def __init__(self) -> None:
        self.shown = 0
        # Set when a replay began later than what was shown, so that lines may be missing.
        self.has_gap = False
        self._head = self._tail = ""
        self._replay: str | None = None

    def rewind(self) -> None:
        """What is fed from now on starts the log again, or as much of it as is left."""
        self._replay = "" if self.shown else None

    def feed(self, text: str, *, has_caught_up: bool = False) -> str:
        """What is new of it. `has_caught_up` says that the replay should be over by now."""
        if self._replay is None:
            return self._show(text)
        self._replay += text
        if self._replay.startswith(self._head):
            is_decided = len(self._replay) >= self.shown
        else:
            is_decided = has_caught_up or self._tail in self._replay[-len(text + self._tail) :]
        return self.flush() if is_decided else ""

    def flush(self) -> str:
        """What is new of a replay that has ended."""
        replay, self._replay = self._replay, None
        if not replay or self._is_shown_start(replay):
            return ""
        known = self._overlap(replay)
        if not known and replay[-_TELLING:] in self._tail:
            return ""
        self.has_gap |= not known
        self.shown, self._head, self._tail = 0, "", ""
        self._show(replay[:known])
        return self._show(replay[known:])

    def _is_shown_start(self, replay: str) -> bool:
        """A log is saved before its pod is stopped, so it may lack what a stream has brought."""
        in_tail = replay[self.shown - len(self._tail) :]
        return self._head.startswith(replay[:_REMEMBERED]) and self._tail.startswith(in_tail)

    def _overlap(self, replay: str) -> int:
        for tail in (self._tail, _LAST_LINE.sub("", self._tail)):
            end = self.shown - len(self._tail) + len(tail)
            if tail and replay.endswith(tail, 0, end) and len(replay) >= end:
                return end
            if tail and (found := replay.rfind(tail)) >= 0:
                return found + len(tail)
        starts = [0, *(line.end() for line in re.finditer("\n", self._tail))]
        ends = (self._tail[start:] for start in starts)
        return next((len(end) for end in ends if replay.startswith(end)), 0)

    def _show(self, text: str) -> str:
        self.shown += len(text)
        self._head += text[: _REMEMBERED - len(self._head)]
        self._tail = (self._tail + text)[-_REMEMBERED:]
        return text
