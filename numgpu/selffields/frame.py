"""A group's rest frame and its grid, which lie in device memory so that the host need not wait for them.

They are one float64 array, with a row for each setting of a scan, and the constants below are places in it.
Positions at rest are counted from CENTRE, along the group's principal axes.
"""

from __future__ import annotations

from typing import NamedTuple

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add_scaled, dot, reciprocal, scale, subtract
from numgpu.runtime.access import set_vector, vector_at
from numgpu.runtime.records import Pointer, Slots, f8, flag, i8

Frame = Pointer[f8]
Matrix = tuple[Vec, Vec, Vec]

_slots = Slots()
CENTRE = _slots(3)
"""The centroid in the lab, in m."""
BETA, GAMMA = _slots(3), _slots()
AXES = _slots(9)
"""Three unit vectors."""
TO_REST = _slots(9)
"""The rows of the matrix that takes an offset in the lab to a position at rest."""
SIGMAS = _slots(3)
"""The rms sizes at rest."""
LEAST_REACH = _slots(3)
"""The grid goes at least so far from the centre."""
LENGTH = _slots()
"""The rms length in the lab, along the velocity."""
CORNER = _slots(3)
"""The position of node (0, 0, 0)."""
INV_CELL = _slots(3)
"""1/m. NaN if there is no grid, since there is no charge or all of it is at one point."""
CHARGE = _slots()
"""In C. A coasting beam has that of a very long cell."""
CHARGE_FACTOR = _slots()
"""CHARGE over the particles' own."""
QUANTA, PER_QUANTUM = _slots(), _slots()
"""The deposit's integer for 1 C of the particles, and the part of CHARGE that 1 stands for."""
SEMI_AXES = _slots(3)
"""Of the uniform ellipsoid that has the group's rms sizes."""
CLEARANCE = _slots()
"""The centroid's height above the cathode, over the greatest rms size."""
IMAGE_WEIGHT = _slots()
"""The part of the image's field that comes from its grid. The rest comes from the ellipsoid."""
IMAGE_SHIFT = _slots()
"""How many cells along the third axis the grid's mirror image lies from the grid."""
TERMS, GREATEST_S, LOG_STEP = _slots(), _slots(), _slots()
"""The sum that makes the Green function."""
TURN, CURVATURE = _slots(), _slots()
"""How far the group has turned in its present bend, and how sharply."""
SIZE = _slots.size


class Nodes(NamedTuple):
    """The grid's shape."""

    x: i8
    y: i8
    z: i8


class Cathode(NamedTuple):
    """A conducting plane, where one is `given`. The particles are at greater z."""

    given: flag
    z: f8


@jitable
def matrix_at(numbers: Pointer[f8], at: int) -> Matrix:
    return vector_at(numbers, at), vector_at(numbers, at + 3), vector_at(numbers, at + 6)


@jitable
def set_matrix(numbers: Pointer[f8], at: int, rows: Matrix) -> None:
    set_vector(numbers, at, rows[0])
    set_vector(numbers, at + 3, rows[1])
    set_vector(numbers, at + 6, rows[2])


@jitable
def applied(rows: Matrix, v: Vec) -> Vec:
    return dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)


@jitable
def combined(rows: Matrix, v: Vec) -> Vec:
    """The transposed matrix times v."""
    return add_scaled(add_scaled(scale(v[0], rows[0]), v[1], rows[1]), v[2], rows[2])


@jitable
def times(a: Vec, b: Vec) -> Vec:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@jitable
def inverse(a: Vec) -> Vec:
    return reciprocal(a[0]), reciprocal(a[1]), reciprocal(a[2])


@jitable
def greatest(a: Vec) -> float:
    return max(a[0], max(a[1], a[2]))


@jitable
def within_one(x: float) -> float:
    """NaN gives 0."""
    return min(x, 1.0) if x > 0.0 else 0.0


@jitable
def ramp(x: float, low: float, high: float) -> float:
    """It rises smoothly from 0 to 1 between the two."""
    t = within_one((x - low) * (1 / (high - low)))
    return t * t * (3 - 2 * t)


@jitable
def at_rest(frame: Frame, x: Vec) -> Vec:
    return applied(matrix_at(frame, TO_REST), subtract(x, vector_at(frame, CENTRE)))


@jitable
def in_cells(frame: Frame, position: Vec) -> Vec:
    """A position at rest, in cells from node 0."""
    return times(subtract(position, vector_at(frame, CORNER)), vector_at(frame, INV_CELL))


@jitable
def part_on_grid(s: Vec, nodes: Nodes) -> float:
    """1 for a position in cells that is inside, and falling to 0 over the outermost cells. NaN gives 0."""
    x = within_one(min(s[0], nodes.x - 1 - s[0]))
    y = within_one(min(s[1], nodes.y - 1 - s[1]))
    return x * y * within_one(min(s[2], nodes.z - 1 - s[2]))


@jitable
def with_ghosts(a: int, b: int, c: int, rows: int, columns: int) -> int:
    """A node's flat index in an array that begins one node early along each axis."""
    return ((a + 1) * rows + b + 1) * columns + c + 1
