"""Checks of other projects on collshim. They are too heavy for CI; docs/pytorch.md has results.

Run each file in an environment that has its framework: python -m pytest tests/frameworks/FILE
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
