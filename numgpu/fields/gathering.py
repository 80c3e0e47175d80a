"""A field at the particles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from numgpu.fields.base import Field, reading, require_field
from numgpu.fields.extents import Timing, require_known
from numgpu.fields.gather_kernel import Gather, gather_kernel
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.roles import plain
from numgpu.particles import Particles, columns_of
from numgpu.particles.columns import Columns
from numgpu.runtime.arrays import Array
from numgpu.runtime.arrays.outputs import outputs
from numgpu.runtime.user_code import faults
from numgpu.runtime.user_code.program import blaming, sites_of


@each_setting
def gather(field: Field, p: Particles, *, out: Any = None) -> tuple[Array, Array]:
    """E (V/m) and B (T) at the particles and their time: two arrays of shape (3, len(p)) beside them.

    `out=` is a pair of such arrays, of the particles' dtype, which are overwritten and returned.
    """
    require_field(field)
    columns = columns_of(p)
    _require_known_at(field._timing(), columns)
    device = columns.device
    numbers = plain(columns.real)
    sampler, parameters = reading(field, device, numbers)
    kernel = gather_kernel(sampler, numbers)
    with blaming(sampler.users):
        device.bind(kernel)
    shape = (3, columns.n)
    if out is None:
        E = device.new(shape, columns.dtype)
        B = device.new(shape, columns.dtype)
    else:
        E, B = outputs(("out[0]", "out[1]"), out, shape, columns.arrays.values(), [columns.dtype])
    args = Gather(columns.position, columns.n, p.time, columns.time_offsets, parameters, E, B)
    with faults.watching(device, sites_of(sampler.users)):
        device.foreach(kernel, columns.n, args)
    return (E.owner, B.owner) if out is None else (out[0], out[1])


def _require_known_at(timing: Timing, columns: Columns) -> None:
    """Refuse particles at a time that a series of fields does not reach."""
    if math.isinf(timing.start) and math.isinf(timing.end):
        return
    times = np.array([columns.time.get()])
    if columns.time_offsets.given:
        times = times + columns.device.download(columns["time_offset"])
    if (times := times[~np.isnan(times)]).size:
        require_known(timing, float(times.min()), float(times.max()), "gather")
