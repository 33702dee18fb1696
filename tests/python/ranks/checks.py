"""Runs the check_* functions of a rank script, in order, on every rank."""

import contextlib
import os
import re
import sys


def report(line):
    """In one write, so that the ranks' lines do not mix."""
    os.write(1, f"{line}\n".encode())


def run_all(namespace, backend, *arguments):
    """Names on the command line select checks. The first failure ends the job."""
    for name, check in list(namespace.items()):
        short = name.removeprefix("check_")
        if short != name and short in (sys.argv[1:] or [short]):
            check(*arguments)
            report(f"passed {short} on {backend};")


@contextlib.contextmanager
def raises(kind, *patterns):
    try:
        yield
    except kind as error:
        for pattern in patterns:
            assert re.search(pattern, str(error)), f"no {pattern!r} in: {error}"
    else:
        raise AssertionError(f"no {kind.__name__} was raised")
