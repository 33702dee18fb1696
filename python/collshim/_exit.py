"""Why the interpreter is exiting."""

import sys

# In bytes. The library cuts a longer message, and may do so inside a character.
LONGEST_QUOTE = 1000


def uncaught_error() -> str | None:
    """The exception that ended the program, as one line for the other ranks."""
    error = getattr(sys, "last_value", None)
    # A prompt and pytest also set last_value, for exceptions that the program survived.
    if error is None or hasattr(sys, "ps1") or "_pytest" in sys.modules:
        return None
    line = f"uncaught {type(error).__name__}: {error}".splitlines()[0]
    return line.encode(errors="backslashreplace")[:LONGEST_QUOTE].decode(errors="ignore")
