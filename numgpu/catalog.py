"""Every kernel of numgpu's own, for `numgpu bind` and for checking a toolkit against them all."""

from __future__ import annotations

from collections.abc import Iterator

from numgpu.backends.cuda.kernel import reduction_kernel
from numgpu.kernels import moving, pushing, reducing
from numgpu.kernels.core import REALS, core_kernels
from numgpu.kernels.spec import Kernel


def every_kernel() -> Iterator[Kernel]:
    """The core set, and of each family that depends on the user's choices, members that cover its code."""
    yield from core_kernels()
    yield reduction_kernel(reducing.moments("f8", "f8"), shuffles=False)
    yield pushing.drift("f8")
    yield reducing.total("u1")
    yield moving.convert(*REALS)
    yield from (moving.take(item) for item in ("u8", "u4", "u1"))
    yield from (moving.compare(item) for item in ("f8", "i1"))
    yield from (moving.LOGIC, moving.FIND_TRUE)
