"""`python -m collshim.torch` compiles the adapter ahead of time."""

import argparse
import sys

from .._library import Error
from . import _compile

parser = argparse.ArgumentParser(
    prog="python -m collshim.torch",
    description="Compiles the PyTorch adapter for the installed torch, and prints its path.",
)
parser.add_argument(
    "--in-package",
    action="store_true",
    help="put it inside the installed package, for all who use this Python environment, and not "
    "in the cache folder (COLLSHIM_CACHE_DIR)",
)
folder = _compile.IN_PACKAGE if parser.parse_args().in_package else _compile.cache_folder()
try:
    print(_compile.ensure_compiled(folder))
except Error as error:
    sys.exit(str(error))
