"""Has Ctrl-C end a wait of the main thread in the library.

The library only asks whether KeyboardInterrupt is due. No handler runs inside a wait, where a call
to collshim could never finish. So the signal stays pending, and Python raises after the call.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import ctypes
import operator
import signal
from collections.abc import Callable, Iterator
from itertools import repeat, starmap
from typing import Any

# The main thread empties this whenever it looks for Ctrl-C. See torch/_interrupt.py.
unheard: set[int] = set()


def calls(function: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    return starmap(function, repeat(arguments))


def calls_if(conditions: Iterator[int], function: Callable[[], object]) -> Iterator[object]:
    """What `function` returns where the condition holds, and False elsewhere."""
    return map(operator.methodcaller("__call__"), map((bool, function).__getitem__, conditions))


def answers() -> Iterator[bool]:
    """Whether KeyboardInterrupt is due. It is all C, since any bytecode would run the handlers."""
    handlers = calls(_signal.getsignal, signal.SIGINT)
    would_raise = map(operator.is_, handlers, repeat(signal.default_int_handler))
    taken: Iterator[Any] = calls_if(would_raise, ctypes.pythonapi["PyOS_InterruptOccurred"])
    put_back = calls_if(taken, _thread.interrupt_main)
    # interrupt_main() and clear() both return None.
    return map(operator.is_, put_back, calls(unheard.clear))


CHECK = ctypes.CFUNCTYPE(ctypes.c_bool)(answers().__next__)
served: list[ctypes.CDLL] = []


def serve(library: ctypes.CDLL) -> None:
    library.collshim_set_interrupt_check(CHECK)
    served.append(library)


@atexit.register  # before the handlers that wait for pending calls, so it runs after them
def stop_serving() -> None:
    for library in served:
        library.collshim_set_interrupt_check(None)
