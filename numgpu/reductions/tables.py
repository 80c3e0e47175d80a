"""Run a Scatter to the end, and sum its tables over ranks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from numgpu import collective
from numgpu.arrays import View, view
from numgpu.backends.cpu import scatter as on_cpu
from numgpu.backends.cuda import scatter as on_gpu
from numgpu.backends.device import Args, Device
from numgpu.kernels import scattering
from numgpu.kernels.scattering import DIGIT_BITS, FIXED, FLOATING, Arithmetic, Scatter
from numgpu.kernels.spec import code

Factors = tuple[float, float]
Pass = tuple[Arithmetic, Factors, Factors]
"""The arithmetic of one pass over the data, its scale, and the quantum of its sums."""

_ONE = (1.0, 1.0)
COUNTING: list[Pass] = [(FIXED, (2.0**-DIGIT_BITS, 1.0), _ONE)]
IN_FLOATS: list[Pass] = [(FLOATING, _ONE, _ONE)]


def in_fixed_point(device: Device, scatter: Scatter, n: int, args: Args, exact: bool) -> list[Pass]:
    """Read the amounts, and plan a pass for their leading digit, or for every digit that they have."""
    greatest, finest, not_finite = device.reduce(scattering.extent(scatter), n, args)
    top = math.frexp(greatest)[1] + 1
    digits = -((math.frexp(finest)[1] - 1 - top) // DIGIT_BITS) if exact and greatest else 1
    units = [top - DIGIT_BITS * digit for digit in range(digits)]
    passes = [(FIXED, _power_of_two(-unit), _power_of_two(unit - DIGIT_BITS)) for unit in units]
    return [*passes, (FLOATING, (0.0, 0.0), _ONE)] if not_finite else passes


def _power_of_two(exponent: int) -> Factors:
    return 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)


def fill(device: Device, out: View, scatter: Scatter, n: int, args: Args, passes: list[Pass]) -> None:
    """Write the sums to a dense array of up to three axes."""
    _, columns, layers = (1, 1, *out.shape)[-3:]
    run, layout = on_cpu.run if device.gpu is None else on_gpu.run, (out.size, columns * layers, layers)
    for k, (arithmetic, scale, quantum) in enumerate(passes):
        table = run(device, scatter, arithmetic, n, args, layout, scale)
        collect = scattering.collect(arithmetic, code(out.dtype))
        device.foreach(collect, out.size, (out, out.size, tuple(table), quantum, k > 0))


def require_agreement(comm: Any, what: str, value: Any) -> None:
    """All ranks must have been given the same thing."""
    values = collective.from_all(comm, lambda: value)
    for rank, other in enumerate(values[1:], 1):
        if other != values[0]:
            raise ValueError(f"ranks 0 and {rank} differ in {what}: give all ranks the same")


def sum_over_ranks(device: Device, array: View, comm: Any) -> None:
    """Replace each rank's array by the sum of all, in rank order. Each rank adds up one piece of it."""
    if comm is None:
        return
    mine = collective.together(comm, lambda: device.download(array).ravel())
    first, *others = comm.alltoall(np.array_split(mine, comm.Get_size()))
    with np.errstate(all="ignore"):
        total = np.concatenate(comm.allgather(sum(others, first))).reshape(array.shape)
    collective.together(comm, lambda: device.copy(array, view(total)))
