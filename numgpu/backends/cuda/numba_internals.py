"""Every use of Numba's private names. Nothing else in numgpu reaches inside Numba."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np


def provide_row_stack() -> None:
    """Give NumPy 2.5 back the `row_stack` alias that numba-cuda 0.30 looks up at its first compile."""
    if not hasattr(np, "row_stack"):
        vars(np)["row_stack"] = np.vstack


@contextlib.contextmanager
def compiling_for(capability: tuple[int, int]) -> Iterator[None]:
    """Let Numba compile for `capability` without a GPU.

    `compile_ptx(cc=...)` asks for the current device as soon as a kernel calls a helper. That fails on a
    login node, and elsewhere would open GPU 0 behind an MPI rank's back.
    """
    from numba.core.compiler_lock import global_compiler_lock
    from numba.cuda import dispatcher

    provide_row_stack()
    with global_compiler_lock:
        original = dispatcher.get_current_device
        dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
        try:
            yield
        finally:
            dispatcher.get_current_device = original
