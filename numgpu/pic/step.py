"""Check the arguments of a PIC step, and run it."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from numgpu import checks
from numgpu.deposition.densities import largest_charge
from numgpu.fields.base import Field
from numgpu.fields.cartesian import YEE, GridField
from numgpu.grid import Grid, require_even
from numgpu.numbers import scanning
from numgpu.numbers.roles import plain
from numgpu.particles import Particles, columns_of
from numgpu.particles.columns import Columns
from numgpu.physics.kinematics import kick_factors
from numgpu.physics.primitives import C
from numgpu.physics.pushers import PUSHERS
from numgpu.pic import on_cpu, on_gpu
from numgpu.pic.currents import AddCurrent, add_current
from numgpu.pic.leaving import StopOutside, stop_outside
from numgpu.pic.motion import Scheme, Source, Step, sampler_for
from numgpu.pic.scheme import Shape, Table, table_for
from numgpu.pushing.births import emit, emit_kernel
from numgpu.runtime.arrays import Array
from numgpu.runtime.arrays.outputs import output
from numgpu.runtime.records import code
from numgpu.runtime.signals import SignalsHeld

_ONE_CELL = 1 + 4 * sys.float_info.epsilon
"""So that dt = spacing / c passes, however it was rounded."""
_COARSEST = 1 / 64


def push_and_deposit(
    p: Particles, grid_field: GridField, dt: float, J: Array, pusher: str = "higuera-cary"
) -> None:
    """Kick and drift the particles by `dt` (s) in a Yee grid's field, and add their current to `J` (A/m²).

    `J` is a float array of shape (3, *grid.shape) beside the particles, and each of its components lies where
    that of E does. It is Esirkepov's current, so the change in `deposit_charge`, with the field's `order`, is
    −dt div J to rounding. Every run gives the same bits. A particle that is not finite makes all of `J` NaN.

    This is a leapfrog step, as `push` is: the field and positions are at `p.time`, the momenta go from dt/2
    before that to dt/2 after, and `J` is at dt/2 after. c·|dt| may not exceed a cell. On a periodic grid the
    positions are wrapped into its box. Stopped particles stay. `p.time` advances. A particle that is born
    during the step flies straight for the rest of it, and has a current from the next step on.
    """
    columns = columns_of(p)
    if scanning.current():
        scanning.refuse(
            "a scan cannot take push_and_deposit, whose fields and currents all settings would share"
        )
    shape = _shape_of(grid_field)
    grid = grid_field.grid
    dt = _time_step(dt, grid)
    _require_resolved(grid, columns.dtype)
    pusher = checks.choice("pusher", pusher, PUSHERS)
    current = output("J", J, (3, *grid.shape), columns.arrays.values())
    columns.require_writable()
    columns.require_one_time()
    device = columns.device
    _, field = grid_field._sampling(device, plain(columns.real))
    table = table_for(grid, shape, columns.dtype)
    end = columns.time.get() + dt
    if not columns.n:
        columns.time.set(end)
        return

    scheme = Scheme(shape, sampler_for(grid_field._layout, columns.real), pusher, columns.real)
    stopping = grid_field._outside == "stop"
    add = add_current(code(current.dtype))
    emitting = columns.has_births
    device.bind(add)
    if stopping:
        device.bind(stop_outside(columns.real))
    if emitting:
        device.bind(emit_kernel(columns.real))
    unit = largest_charge(columns)
    step = Step(_source(columns, dt), field, table.axes, unit)
    run = (on_cpu if device.gpu is None else on_gpu).prepare(device, scheme, columns.n, step, table)
    nodes = math.prod(grid.shape)
    with SignalsHeld():
        if stopping:
            _stop_outside(columns, table)
        sums = run()
        densities = _densities(grid, dt)
        device.foreach(
            add,
            nodes,
            AddCurrent(current, nodes, sums, table.strides.component, table.folding, unit, densities),
        )
        columns.time.set(end)
        if emitting:
            emit(columns)
        if stopping:
            _stop_outside(columns, table)


def _shape_of(field: GridField) -> Shape:
    if isinstance(field, Field) and not isinstance(field, GridField):
        raise TypeError(
            f"grid_field must be a plain GridField, not {field!r}: add any other field to the arrays that "
            "you give to its update()"
        )
    checks.instance("grid_field", field, GridField)
    require_even(field.grid, "push_and_deposit")
    layout = field._layout
    if layout.is_complex:
        raise ValueError(f"push_and_deposit needs the real E and B of one time, and {field!r} is complex")
    periodic = field._outside == "periodic"
    if not periodic and any(end == n > 1 for end, n in zip(field._highest, field.grid.shape, strict=True)):
        raise ValueError(
            "push_and_deposit's grid ends at its last node: make the GridField without cells=True"
        )
    names = [name for name in YEE if (layout.electric if name[0] == "E" else layout.magnetic)]
    for name, shift in zip(names, layout.shifts, strict=True):
        if any(a != b and not flat for a, b, flat in zip(shift, YEE[name], layout.flat, strict=True)):
            raise ValueError(
                f"push_and_deposit needs a Yee grid, on which {name} is {YEE[name]} cells from a node, and "
                f'it is {shift}: make the GridField with staggering="yee"'
            )
    return Shape(layout.order, periodic, layout.flat)


def _time_step(dt: float, grid: Grid) -> float:
    dt = checks.finite("dt", dt)
    if dt == 0:
        raise ValueError("dt is 0, and a current is the charge that moves in a time: give the step's length")
    for axis, nodes, spacing in zip("xyz", grid.shape, grid.spacing, strict=True):
        if nodes > 1 and C * abs(dt) > spacing * _ONE_CELL:
            raise ValueError(
                f"in dt = {dt!r} s a particle could cross {C * abs(dt) / spacing:.6g} cells along {axis}, "
                f"and Esirkepov's current allows one: use a dt of at most spacing / c = {spacing / C!r} s"
            )
    return dt


def _require_resolved(grid: Grid, dtype: Any) -> None:
    """Refuse a grid on which the rounding of a position is itself a good part of a step."""
    for axis, nodes, spacing, origin in zip("xyz", grid.shape, grid.spacing, grid.origin, strict=True):
        farthest = max(abs(origin), abs(origin + nodes * spacing))
        rounding = farthest * float(np.finfo(dtype).eps) / spacing
        if nodes > 1 and rounding > _COARSEST:
            raise ValueError(
                f"{dtype} positions near {axis} = {farthest:g} m are rounded to {rounding:.2g} cells, and "
                f"the current needs 1/{1 / _COARSEST:g} or less: use float64, or put the grid nearer to 0"
            )


def _source(columns: Columns, dt: float) -> Source:
    species = columns.species
    _, magnetic = (0.0, 0.0) if species.mixed else kick_factors(species.charge, species.mass, dt)
    return Source(
        columns.position, columns.momentum, columns["weight"], columns["status"], species, dt, magnetic
    )


def _densities(grid: Grid, dt: float) -> tuple[float, float, float]:
    """The current density of a coulomb that crosses a cell in a step or, along a flat axis, moves at c."""
    volume = math.prod(grid.spacing)
    x, y, z = ((h / dt if n > 1 else C) / volume for n, h in zip(grid.shape, grid.spacing, strict=True))
    return x, y, z


def _stop_outside(columns: Columns, table: Table) -> None:
    args = StopOutside(
        columns.position, columns["status"], columns["stop_time"], table.axes, columns.time.get()
    )
    columns.device.foreach(stop_outside(columns.real), columns.n, args)
