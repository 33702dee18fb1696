"""Steps of a start-up that succeed on all ranks, or fail on all with one cause."""

import time
from collections.abc import Callable
from typing import TypeVar

from .._library import Error

# Gathers one message, of the same length everywhere, from every rank within some seconds.
Exchange = Callable[[bytes, float], bytes]
Result = TypeVar("Result")

MESSAGE_BYTES = 1024
FINE, UNREACHABLE, LOCAL = range(3)  # a peer is also unreachable once it has failed by itself
LIMITS = {
    "Too many open files": " Raise the limit on open files, `ulimit -n`.",
    "Resource temporarily unavailable": (
        " Raise the limit on processes, `ulimit -u`, or the container's."
    ),
}


def together(exchange: Exchange, timeout: float, step: Callable[[], Result]) -> Result:
    """The step, and the wait for the other ranks to finish theirs, share the timeout."""
    start = time.monotonic()
    outcome, message = FINE, ""
    try:
        result = step()
    except (RuntimeError, OSError) as error:
        # Only the text is kept, since a traceback would keep what was half made.
        outcome = UNREACHABLE if isinstance(error, Error) and error.status == "launch" else LOCAL
        message = f"{str(error).rstrip('.')}.{limit_advice(error)}"
    left = max(timeout - (time.monotonic() - start), timeout / 4)
    outcomes = exchange(bytes([outcome]), left)
    if not any(outcomes):
        return result
    rank = outcomes.index(max(outcomes))
    messages = exchange(message.encode()[:MESSAGE_BYTES].ljust(MESSAGE_BYTES), left)
    cause = messages[rank * MESSAGE_BYTES :][:MESSAGE_BYTES].decode(errors="ignore").rstrip()
    raise Error(f"on rank {rank}, {cause}", "launch" if max(outcomes) == UNREACHABLE else "system")


def limit_advice(error: Exception) -> str:
    """torch passes on only the text of an errno value."""
    return next((advice for text, advice in LIMITS.items() if text in str(error)), "")
