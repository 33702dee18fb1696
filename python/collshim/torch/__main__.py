"""`python -m collshim.torch` compiles the adapter ahead of time."""

import argparse
import sys

from .._library import Error
from . import _compile

parser = argparse.ArgumentParser(
    prog="python -m collshim.torch",
    description="Prints the path of the PyTorch adapter for the installed torch. Compiles it "
    "first, unless the package or the cache has it.",
)
parser.add_argument(
    "--in-package",
    action="store_true",
    help="put it inside the installed package, for all who use this Python environment, and not "
    "in the cache folder (COLLSHIM_CACHE_DIR)",
)
try:
    print(_compile.load(in_package=parser.parse_args().in_package).path)
except Error as error:
    sys.exit(str(error))
