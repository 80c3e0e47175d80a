"""Read an error log from a CUDA program, and name the cause and the fix."""

from __future__ import annotations

from typing import IO

from numgpu.compat.logs.findings import Finding, weigh
from numgpu.compat.logs.scanning import scan

__all__ = ["Finding", "explain"]


def explain(stream: IO[bytes]) -> list[Finding]:
    """What the log in `stream` shows, each cause once; empty where nothing is recognised.

    The log may be of any length, in UTF-8 or UTF-16, and packed with gzip, bzip2 or xz. Raises ValueError
    for a picture or another kind of file that holds no text.
    """
    return weigh(scan(stream))
