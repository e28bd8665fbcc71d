"""What the broker itself says to a user."""

from datetime import datetime

LOST = "The connection to your UAI was lost."
TIMED_OUT = "Your UAI has reached its hard timeout."
STOPPING = "This broker is stopping. Your UAI is still there: log in again."
BROKEN = "The broker failed. Its log has the details."


def sentence(text: str) -> str:
    """Others' text is part of it, and must not steer the terminal."""
    return "moorage: " + "".join(each if each.isprintable() else " " for each in text)


def line(text: str, *, terminal: bool) -> bytes:
    return (sentence(text) + ("\r\n" if terminal else "\n")).encode()


def hard_timeout_warning(hard_at: datetime, now: datetime) -> str:
    seconds = max(0, round((hard_at - now).total_seconds()))
    left = f"{seconds} s" if seconds < 120 else f"{seconds // 60} minutes"
    return f"Your UAI reaches its hard timeout in {left}, at {hard_at:%H:%M:%S %Z}. Save your work."
