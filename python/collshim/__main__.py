"""`python -m collshim` is the `collshim` command."""

from ._commands import collshim

collshim()
