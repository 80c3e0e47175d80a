"""From a kernel to a cubin: Numba's public `compile_ptx`, then the linker wrapper."""

from __future__ import annotations

import re
import threading
import types
from dataclasses import dataclass
from typing import Any

from numgpu.compat import Repair
from numgpu.compat.linking import ladder
from numgpu.errors import ToolkitMismatchError
from numgpu.numbers import dual
from numgpu.physics.jitable import register_with_numba
from numgpu.runtime import residents
from numgpu.runtime.compiler_choice import uses_mlir
from numgpu.runtime.compiling import without_garbage_collection
from numgpu.runtime.cuda import rewrites
from numgpu.runtime.cuda.by_setting import for_all_settings
from numgpu.runtime.cuda.cuda_kernel import CudaKernel
from numgpu.runtime.cuda.wrapping import for_cuda
from numgpu.runtime.kernels import Kernel

_ENTRY = re.compile(r"\.entry\s+([\w$]+)")
_OPTIONS = ("fastmath", "lineinfo", "launch_bounds")
_compiling = threading.Lock()  # Numba's circular imports do not survive two threads at once


@dataclass(frozen=True)
class Built:
    """Machine code, the name of the kernel in it, and what had to be repaired on the way."""

    cubin: bytes
    entry: str
    repairs: tuple[Repair, ...]


def ptx_for(kernel: Kernel, arch: str) -> str:
    """Compile for an architecture such as "sm_90". This needs no GPU."""
    if one := for_cuda(kernel).of_one_setting:
        return for_all_settings(ptx_for(one, arch))
    with _compiling, without_garbage_collection():
        ptx = _ptx_for(for_cuda(kernel), arch)
    ptx = residents.with_pointers_declared(ptx)
    ptx = rewrites.with_signs_extended(ptx)
    return rewrites.without_unused_replies(ptx)


def _ptx_for(kernel: CudaKernel, arch: str) -> str:
    digits = re.sub(r"\D", "", arch)
    capability = (int(digits[:-1]), int(digits[-1]))
    dispatcher = kernel.make()
    function = _renamed(dispatcher.py_func, kernel.name)
    options = {key: value for key in _OPTIONS if (value := dispatcher.targetoptions.get(key))}
    if uses_mlir():
        from numgpu.runtime.cuda.mlir import translation

        return translation.compile_ptx(function, kernel.parameter_types, capability, options)

    import numba
    from numba import cuda

    from numgpu.runtime.cuda import intrinsics, numba_internals  # noqa: F401

    register_with_numba()
    parameters = kernel.parameter_types(numba.types)
    if dual.in_use:
        from numgpu.numbers import dual_numba

        dual_numba.register("cuda")
    with numba_internals.compiling_for(capability):
        return cuda.compile_ptx(function, parameters, cc=capability, debug=False, opt=True, **options)[0]


def _renamed(function: Any, name: str) -> Any:
    """So that profilers show "push_p_vay_f8" where every template's function is called "kernel"."""
    name = re.sub(r"\W", "_", name)
    copy = types.FunctionType(function.__code__, function.__globals__, name, None, function.__closure__)
    copy.__qualname__ = name
    return copy


def build(
    kernel: Kernel, arch: str, linker: Any = None, ptx: str | None = None, compiled: list[str] | None = None
) -> Built:
    """Compile, unless the `ptx` for `arch` is given, and link, with the whole repair ladder.

    The PTX that was linked is the last in `compiled`.
    """
    kernel = for_cuda(kernel)
    compiled = [] if compiled is None else compiled

    def compile_for(target: str) -> str:
        compiled.append(ptx if ptx and target == arch else ptx_for(kernel, target))
        return compiled[-1]

    try:
        linked = ladder.build(
            compile_for, arch, name=kernel.name, linker=linker, max_registers=kernel.max_registers
        )
    except ToolkitMismatchError as error:
        if kernel.without_shuffles is None or "shfl" not in f"{error} {error.attempts}":
            raise
        return build(kernel.without_shuffles, arch, linker)
    return Built(linked.cubin, _ENTRY.findall(compiled[-1])[0], tuple(linked.repairs))
