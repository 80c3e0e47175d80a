"""The three tools that turn PTX into a cubin, and the order in which they are tried."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Protocol

from numgpu.compat import gpus
from numgpu.compat.linkers.driver import DriverLinker
from numgpu.compat.linkers.nvjitlink import NvJitLinker
from numgpu.compat.linkers.ptxas import PtxasLinker

__all__ = ["DriverLinker", "Linker", "NvJitLinker", "PtxasLinker", "default_linkers"]


class Linker(Protocol):
    """Anything with this one method is a linker. Messages call it `str(linker)`.

    One that stands for the driver also sets `is_driver = True`, so that the advice takes its limits as fixed.
    """

    def link(self, ptx: str, arch: str, max_registers: int | None) -> bytes:
        """Return the cubin for `arch`, such as "sm_90", or raise an exception whose text holds the log."""


def default_linkers() -> Iterator[Linker]:
    """The driver if a GPU is usable, then nvJitLink, then ptxas. Each is looked for only when its turn comes.

    A driver cannot load a cubin from a later major release than its own, so such linkers are left out.
    """
    level = None
    if gpus.usable():
        yield DriverLinker()
        level = gpus.driver_level()
    for kind in (NvJitLinker, PtxasLinker):
        linker = _installed(kind)
        if linker and (level is None or linker.version is None or linker.version[0] <= level[0]):
            yield linker


@functools.cache
def _installed(kind: type[NvJitLinker | PtxasLinker]) -> NvJitLinker | PtxasLinker | None:
    try:
        return kind()
    except OSError:
        return None
