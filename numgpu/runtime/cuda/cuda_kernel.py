"""A GPU kernel before it is compiled."""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numgpu.runtime.kernels import Kernel
from numgpu.runtime.packing import Packer, numba_type, packer, parameter_layout


@dataclass(frozen=True, eq=False)
class CudaKernel(Kernel):
    """`make()` returns the `@cuda.jit` function, which has one parameter for each part of the signature.

    It is called only when the disk cache misses, so it is the place to import Numba. What it closes over is
    part of the cache's key. `without_shuffles` stands in where the toolkit lacks the `_sync` intrinsics.
    With `of_one_setting`, the PTX is that kernel's, rewritten for a scan.

    One that has `threads` in a block takes n and a record, and can be prepared as a Loop is. The threads of
    its last block that are beyond n run too.
    """

    make: Callable[[], Any]
    max_registers: int | None = None
    without_shuffles: CudaKernel | None = None
    of_one_setting: CudaKernel | None = None
    threads: int = 0

    def parameter_types(self, types: Any) -> tuple[Any, ...]:
        """The type of each parameter, from the compiler's `types` module."""
        return tuple(numba_type(part, types) for part in self.signature)

    def parameter_layout(self) -> struct.Struct:
        """How a launch packs the parameters."""
        return parameter_layout(self.signature)

    def packer(self) -> Packer:
        return packer(self.signature, self.parameter_layout())
