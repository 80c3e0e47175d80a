"""Every use of Numba's private names. Nothing else in numgpu reaches inside Numba."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from numgpu.compat.gpus import driver_level
from numgpu.compat.libraries import has_numba_cuda

# True while numgpu compiles a kernel of its own, which `patch_numba` has to leave alone.
own_compile = ContextVar("own_compile", default=False)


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
    from numba import config
    from numba.core.compiler_lock import global_compiler_lock
    from numba.cuda import dispatcher

    provide_row_stack()
    with global_compiler_lock:
        original, forced = dispatcher.get_current_device, config.FORCE_CUDA_CC
        if _knows_no_target():
            config.FORCE_CUDA_CC = capability
        dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
        token = own_compile.set(True)
        try:
            yield
        finally:
            own_compile.reset(token)
            dispatcher.get_current_device, config.FORCE_CUDA_CC = original, forced


def _knows_no_target() -> bool:
    """The built-in target goes by the runtime's version, which CUDA 11.2 will not tell without a driver."""
    from numba.cuda.cudadrv.nvvm import NVVM

    return not has_numba_cuda() and not NVVM().supported_ccs and driver_level() is None


class PatchPoints(NamedTuple):
    """The functions that `patch_numba` wraps, each as (owner, attribute)."""

    ptx: tuple[Any, str]  # (library, cc) -> one PTX module, or a list of them
    cubin: tuple[Any, str]  # (library, cc) -> the linked kernel
    kernel: tuple[Any, str]  # builds a kernel, and reads its PTX for Numba's own ends
    cuda_source: tuple[Any, str]  # (source, ...) -> (PTX, log), for .cu files linked into a kernel


def simulating() -> bool:
    """Whether Numba's simulator stands in for the GPU, so that nothing is compiled."""
    from numba import cuda

    return hasattr(cuda, "simulator_init")


def patch_points() -> PatchPoints:
    """Find them in the installed Numba. Raises LookupError, naming what differs, if it is not as expected."""
    try:
        from numba.cuda import codegen, dispatcher
        from numba.cuda.cudadrv import nvrtc

        library = codegen.CUDACodeLibrary
        points = PatchPoints(
            (library, "get_asm_strs" if hasattr(library, "get_asm_strs") else "get_asm_str"),
            (library, "get_cubin"),
            (dispatcher._Kernel, "__init__"),
            (nvrtc, "compile"),
        )
        signatures = [list(inspect.signature(getattr(*point)).parameters) for point in points]
        sample = library(None, "sample")
        for name in Library.NEEDS.split():
            getattr(sample, name)
    except (ImportError, AttributeError, TypeError) as error:
        raise LookupError(str(error)) from None
    if signatures[:2] != [["self", "cc"]] * 2:
        raise LookupError(f"CUDACodeLibrary's methods take {signatures[0]} and {signatures[1]}")
    return points


class Library:
    """One kernel's CUDACodeLibrary, seen for one compute capability (None is the current GPU's)."""

    NEEDS = "name needs_cudadevrt _ensure_cc _max_registers _linking_files _cubin_cache _linkerinfo_cache"

    def __init__(self, library: Any, cc: tuple[Any, ...] | None) -> None:
        self.raw = library
        self.cc = library._ensure_cc(cc)
        self.arch = "sm_" + "".join(map(str, self.cc))
        self.name: str = library.name
        self.max_registers: int | None = library._max_registers or None
        self.links_other_files = bool(library._linking_files or library.needs_cudadevrt)
        self.uses_lto = bool(getattr(library, "_lto", False))

    @property
    def linked(self) -> bool:
        """Whether Numba holds a cubin for it."""
        return self.cc in self.raw._cubin_cache

    def keep(self, cubin: bytes) -> None:
        """Hand Numba a cubin linked elsewhere, in the form that this Numba loads."""
        from numba.cuda.cudadrv import driver

        wrapped = hasattr(driver, "ObjectCode") and getattr(driver, "USE_NV_BINDING", True)
        self.raw._cubin_cache[self.cc] = driver.ObjectCode.from_cubin(cubin) if wrapped else cubin
        self.raw._linkerinfo_cache[self.cc] = ""

    def forget(self) -> None:
        """Drop the cubin, so that the next use links again."""
        self.raw._cubin_cache.pop(self.cc, None)

    @contextlib.contextmanager
    def without_lto(self) -> Iterator[None]:
        """Have Numba link from PTX. It otherwise links from LTO-IR, which has no version to lower."""
        self.raw._lto = False
        try:
            yield
        finally:
            self.raw._lto = self.uses_lto
