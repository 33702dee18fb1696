"""The package's commands. All but `collshim run` for PyTorch are the wheel's C programs."""

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from . import _run
from ._library import NATIVE, Error, library

EXIT_NOT_FOUND = 127


def collshim() -> NoReturn:
    if sys.argv[1:2] == ["run"] and not _run.asks_for_mpi(sys.argv[2:]):
        become(*_run.prepare(sys.argv[2:], os.environ))
    become_native("collshim")


def collshim_bench() -> NoReturn:
    become_native("collshim-bench")


def become_native(program: str) -> NoReturn:
    try:
        library()  # its message says what to do, and the loader's would not
    except Error as error:
        sys.exit(str(error))
    become([str(NATIVE / "bin" / program), *sys.argv[1:]], os.environ)


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        sys.stderr.write(f"collshim: cannot run {command[0]}: {error.strerror}\n")
        sys.exit(EXIT_NOT_FOUND)
