"""The kernels that are bound when a GPU is opened."""

from __future__ import annotations

from collections.abc import Iterator

from numgpu.kernels import moving, pushing, reducing
from numgpu.kernels.spec import Kernel
from numgpu.physics.pushers import PUSHERS

REALS = ("f8", "f4")


def core_kernels() -> Iterator[Kernel]:
    """The pushers, the reductions of floats and of int64 and int32, and what builds a set of particles."""
    for real in REALS:
        yield pushing.push_x(real)
        for pusher in PUSHERS:
            yield pushing.push_p(pusher, real)
            yield pushing.push(pusher, real)
        yield reducing.moments(real, real)
        yield moving.convert(real, real)
    for item in (*REALS, "i8", "i4"):
        yield reducing.total(item)
        yield reducing.dot(item)
        yield reducing.extreme(item)
        yield reducing.moments(item, None)
    yield moving.ARANGE
