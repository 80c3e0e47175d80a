"""Put particles in the order in which deposits are quickest."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from numgpu.deposition.locating import TableAxes, locator
from numgpu.deposition.mesh import mesh_for
from numgpu.grid import Grid
from numgpu.numbers.by_setting import each_setting
from numgpu.ops.sort.radix import Keys, sorted_indices, write_key
from numgpu.particles import Particles, columns_of, particles_at
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import Vectors, load
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import signature_of


@each_setting
def sort_by_cell(p: Particles, grid: Grid, order: int = 1, outside: str = "zero") -> Particles:
    """A copy of the particles, with their ids, in the order in which the grid's cells lie in memory.

    Within a cell they keep their order, and those outside come last. Deposits are quickest after a sort with
    their own `order` and `outside`: at order 2, a particle's cell is the one centred on its nearest node.
    """
    columns = columns_of(p)
    mesh = mesh_for(columns, grid, order, outside, "sort_by_cell")
    indices = sorted_indices(
        columns.device,
        columns.n,
        math.prod(mesh.table_shape),
        cell_keys(columns.real, mesh.order, mesh.axes),
        lambda keys: CellKeys(keys, mesh.positions(columns), mesh.table),
    )
    return particles_at(p, indices)


class CellKeys(NamedTuple):
    keys: Keys
    position: Vectors
    table: TableAxes


@functools.cache
def cell_keys(real: str, order: int, axes: int) -> Loop:
    """The keys that sort particles by their first node."""
    locate = locator(order, axes, False)

    @jitable
    def body(i: int, args: CellKeys) -> None:
        cell, _, _, _ = locate(load(args.position, i), args.table)
        write_key(args.keys, i, np.int64(cell))

    return Loop(f"cell_keys_{axes}d_order{order}_{real}", signature_of(CellKeys, real=real), body)
