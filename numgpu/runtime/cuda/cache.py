"""Cubins in the disk cache, keyed by everything that changes them."""

from __future__ import annotations

import functools

from numgpu.compat import Repair
from numgpu.compat.libraries import toolchain_identity
from numgpu.runtime import disk_cache
from numgpu.runtime.compiler_choice import uses_mlir
from numgpu.runtime.cuda.compiler import Built
from numgpu.runtime.cuda.cuda_kernel import CudaKernel


def key(kernel: CudaKernel, arch: str) -> str | None:
    """What identifies the kernel's code, short of the driver. None if that cannot be told."""
    code = kernel.make, repr((kernel.of_one_setting or kernel).signature), kernel.max_registers
    return disk_cache.key(code, f"{kernel.name} {arch} {_environment()}")


@functools.cache
def _environment() -> str:
    numba = disk_cache.environment("cuda", ["numba-cuda", "numba-cuda-mlir"], ["NUMBA_CUDA_DEBUGINFO"])
    return ascii((numba, uses_mlir(), toolchain_identity()))


def _name(code: str, driver: int | None) -> str:
    """The driver is one of the linkers, so it has its own entries. A login node's are for any driver."""
    return f"{code}-{driver or 'any'}.cubin"


def read(code: str, driver: int | None) -> Built | None:
    """The entry, unless it is missing or damaged."""
    if not (found := disk_cache.read(_name(code, driver))):
        return None
    (entry, repairs), cubin = found
    return Built(cubin, entry, tuple(Repair(*repair) for repair in repairs))


def write(code: str, driver: int | None, built: Built) -> None:
    header = [built.entry, [(repair.kind, repair.message) for repair in built.repairs]]
    disk_cache.write(_name(code, driver), header, built.cubin)
