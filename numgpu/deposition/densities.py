"""Charge and current densities."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numgpu import checks, collective
from numgpu.checks import Vector
from numgpu.deposition import kernels
from numgpu.deposition.locating import TableAxes, TableAxis
from numgpu.deposition.mesh import NODAL, Mesh, mesh_for
from numgpu.errors import OutsideGridWarning
from numgpu.fields.cartesian import YEE
from numgpu.fields.components import offsets
from numgpu.grid import Grid
from numgpu.numbers.by_setting import each_setting
from numgpu.ops.ranks import sum_over_ranks
from numgpu.ops.scatter import extent, passes
from numgpu.ops.scatter.spec import SPILT
from numgpu.particles import Particles, at_one_time, columns_of
from numgpu.particles.columns import Columns
from numgpu.runtime.access import Vectors
from numgpu.runtime.arrays import View
from numgpu.runtime.arrays.outputs import outputs

_NO_TABLE = TableAxes(*[TableAxis(*[0.0] * len(TableAxis._fields))] * 3)
_MOMENTA = (("ux", "uy", "uz"), ("uy", "uz", "ux"), ("uz", "ux", "uy"))
_STAGGERINGS = {"nodal": {}, "yee": {f"J{axis}": YEE[f"E{axis}"] for axis in "xyz"}}
_FLOAT64 = (np.dtype(np.float64),)


class _Request(NamedTuple):
    """`staggering` has the offsets of a current's three components, and is None for the charge."""

    grid: Grid
    order: int
    outside: str
    staggering: tuple[Vector, ...] | None
    include_stopped: bool
    reproducible: bool


@each_setting
def deposit_charge(
    p: Particles,
    grid: Grid,
    order: int = 1,
    outside: str = "zero",
    *,
    include_stopped: bool = False,
    return_outside: bool = False,
    reproducible: bool = True,
    comm: Any = None,
    out: Any = None,
) -> Any:
    """The moving particles' charge density in C/m³ at the nodes: float64, of `grid.shape`, on their device.

    `order` (1 to 3) and `outside` ("zero" or "periodic") are as for `GridField`. Charge that misses an open
    grid is reported by an `OutsideGridWarning`; with `return_outside=True` the result is `(rho, that charge
    in C)` instead. A weight that is not finite, or such a position on a periodic grid, makes every node NaN.
    Particles with a `time_offset` are deposited where `drift_to()` would put them.

    Each share is rounded to a multiple of at most 2⁻⁶⁰ of the largest particle's charge and summed exactly,
    so every run gives the same bits. `reproducible=False` adds floats in any order, which keeps the digits
    of far lighter particles. With `comm=`, an mpi4py communicator, all ranks receive the sum over ranks.
    `out=` is a float64 array beside the particles, which is overwritten and returned.
    """
    request = _Request(grid, order, outside, None, bool(include_stopped), reproducible)
    (rho,), (lost,), count = _densities(p, request, out, comm)
    rho = rho if out is None else out
    if return_outside:
        return rho, lost
    _report(count, f"{lost:.6g} C")
    return rho


@each_setting
def deposit_current(
    p: Particles,
    grid: Grid,
    order: int = 1,
    outside: str = "zero",
    *,
    include_stopped: bool = False,
    return_outside: bool = False,
    reproducible: bool = True,
    comm: Any = None,
    staggering: Any = "nodal",
    out: Any = None,
) -> Any:
    """The current density `(Jx, Jy, Jz)` in A/m² at the nodes, from the present positions and velocities.

    All is as for `deposit_charge`. What misses the grid is three sums of charge times velocity, in A·m.
    `staggering` is "nodal", "yee" for the places of a Yee grid's E, or offsets in cells such as
    {"Jx": (0.5, 0, 0)}. `out=` is an array of shape (3, *grid.shape), or three arrays.
    This direct deposit does not keep the discrete continuity equation, as `push_and_deposit` does.
    """
    names = list(_STAGGERINGS["yee"])
    shifts = tuple(collective.together(comm, lambda: offsets(staggering, _STAGGERINGS, names)).values())
    request = _Request(grid, order, outside, shifts, bool(include_stopped), reproducible)
    J, lost, count = _densities(p, request, out, comm)
    J = J if out is None else out
    if return_outside:
        return J, lost
    _report(count, "({:.6g}, {:.6g}, {:.6g}) A·m".format(*lost))
    return J


def largest_charge(columns: Columns) -> View:
    """A power of two, two to four times the largest finite charge of a moving particle, on their device."""
    args = kernels.Deposit(
        columns.position,
        columns.momentum,
        columns["weight"],
        columns["status"],
        False,
        columns.species,
        _NO_TABLE,
    )
    unit = columns.device.new(1, np.float64)
    columns.device.reduce_into(
        extent.greatest(kernels.deposit(columns.real, 1, 3, False, False)), columns.n, args, unit
    )
    return unit


def _report(count: int, amount: str) -> None:
    if count:
        checks.warn(
            f"{amount} from {count:,} particles fell outside the grid. Enlarge the grid, or pass "
            'outside="periodic", or return_outside=True to receive the amount in place of this warning',
            OutsideGridWarning,
        )


def _densities(
    p: Particles, request: _Request, out: Any, comm: Any
) -> tuple[tuple[Any, ...], tuple[float, ...], int]:
    """The arrays, how much of each missed the grid, and from how many particles."""
    where = request.grid, request.order, request.outside
    operation = "deposit_current" if request.staggering else "deposit_charge"

    def deposit() -> list[tuple[View, float, int]]:
        own = columns_of(p)
        meshes = [mesh_for(own, *where, operation, offset) for offset in request.staggering or [NODAL]]
        targets: Sequence[View | None] = [None] * len(meshes)
        if out is not None:
            names = ("out[0]", "out[1]", "out[2]") if request.staggering else ("out",)
            given = out if request.staggering else [out]
            targets = outputs(names, given, request.grid.shape, own.arrays.values(), _FLOAT64)
        columns = columns_of(at_one_time(p))
        components = zip(meshes, _MOMENTA if request.staggering else [None], targets, strict=True)
        return [_density(columns, request, *component) for component in components]

    arrays, lost, counts = zip(*collective.together(comm, deposit), strict=True)
    if comm is not None:
        collective.require_same(comm, request._asdict)
        for array in arrays:
            sum_over_ranks(columns_of(p).device, array, comm)
        lost, counts = np.sum(comm.allgather([lost, counts]), axis=0).tolist()
    return tuple([array.owner for array in arrays]), tuple(lost), int(max(counts))


def _density(
    columns: Columns, request: _Request, mesh: Mesh, momenta: Any, out: View | None
) -> tuple[View, float, int]:
    """The charge density, or the current along `momenta[0]`. Only an open grid waits for the GPU."""
    device = columns.device
    variant = (columns.real, mesh.order, mesh.axes, momenta is not None, mesh.staggered)
    scatter = kernels.deposit(*variant)
    args = kernels.Deposit(
        mesh.positions(columns),
        Vectors(*[columns[name] for name in momenta]) if momenta else columns.momentum,
        columns["weight"],
        columns["status"],
        request.include_stopped,
        columns.species,
        mesh.table,
    )
    planned = (
        passes.single_pass(device, scatter, columns.n, args) if request.reproducible else passes.IN_FLOATS
    )
    out, table = passes.fill(device, scatter, columns.n, args, planned, mesh.result, out)
    if mesh.periodic or not passes.is_raised(table, SPILT):
        return out, 0.0, 0
    lost, count = device.reduce(kernels.spill(*variant), columns.n, args).tolist()
    return out, lost, int(count)
