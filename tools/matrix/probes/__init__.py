"""Checks that run inside the environment under test: `python -m tools.matrix.probes.NAME RESULT [ARGS]`."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numgpu import RepairWarning


def report(check: Callable[..., dict[str, Any]]) -> None:
    """Call `check` with the command line's ARGS, and write what it returns to the file RESULT."""
    warnings.simplefilter("ignore", RepairWarning)
    result, *args = sys.argv[1:]
    Path(result).write_text(json.dumps(check(*args)))
