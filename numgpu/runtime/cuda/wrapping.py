"""Wrap a Loop or a Reduction in a GPU kernel."""

from __future__ import annotations

import functools
import os
from typing import Any

from numgpu.checks import choice
from numgpu.runtime.cuda.by_setting import Settings
from numgpu.runtime.cuda.cuda_kernel import CudaKernel
from numgpu.runtime.cuda.reduce_plan import MAX_STATE_WIDTH, Output, Scratch
from numgpu.runtime.kernels import BySetting, Kernel, Loop, Reduction
from numgpu.runtime.records import signature_of


@functools.cache
def for_cuda(kernel: Kernel) -> CudaKernel:
    """The GPU's form of any kernel."""
    if isinstance(kernel, Loop):
        return _loop_kernel(kernel)
    if isinstance(kernel, Reduction):
        wanted = choice("NUMGPU_REDUCE", os.environ.get("NUMGPU_REDUCE") or "shuffle", ("shuffle", "shared"))
        return reduction_kernel(kernel, shuffles=wanted == "shuffle")
    if isinstance(kernel, BySetting):
        return _for_all_settings(for_cuda(kernel.of))
    assert isinstance(kernel, CudaKernel)
    return kernel


def _for_all_settings(one: CudaKernel) -> CudaKernel:
    fallback = one.without_shuffles and _for_all_settings(one.without_shuffles)
    signature = (signature_of(Settings),)
    return CudaKernel(f"{one.name}_by_setting", signature, one.make, one.max_registers, fallback, one)


def _loop_kernel(loop: Loop) -> CudaKernel:
    body = loop.body
    threads = loop.threads
    in_teams = loop.in_teams

    def make() -> Any:
        from numgpu.runtime.cuda import templates

        return (templates.loop_in_teams if in_teams else templates.loop)(body, threads)

    return CudaKernel(loop.name, ("i8", loop.signature), make, loop.max_registers)


def reduction_kernel(reduction: Reduction, shuffles: bool) -> CudaKernel:
    """Either variant of a reduction. Both add in the same order."""
    assert reduction.width <= MAX_STATE_WIDTH

    def make() -> Any:
        from numgpu.runtime.cuda import templates

        return templates.reduction(reduction, shuffles)

    scratch = signature_of(Scratch, state=reduction.state)
    signature = ("i8", reduction.signature, scratch, signature_of(Output, state=reduction.state))
    if not shuffles:
        return CudaKernel(f"{reduction.name}_shared", signature, make, reduction.max_registers)
    fallback = reduction_kernel(reduction, False)
    return CudaKernel(reduction.name, signature, make, reduction.max_registers, fallback)
