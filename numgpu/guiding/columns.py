"""The guiding centres' arrays as kernels see them, and the energy and pitch that follow from them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import call_where
from numgpu.ops.transfer import to_numpy
from numgpu.particles import declarations
from numgpu.particles.columns import Columns, SpeciesColumns, charge_and_mass
from numgpu.physics.drifts import Gyration
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import C, Vec, sqrt
from numgpu.reductions import standard
from numgpu.runtime.access import Vectors, load
from numgpu.runtime.arrays import Array
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, flag, real, signature_of

GYRATION = tuple(column.name for column in declarations.GYRATION)
"""The columns that stand in the place of a particle's momentum."""
NO_B = 1e-150
"""The B of a centre that was made where it is not valid. The moment then still holds its energy."""


class CentreColumns(NamedTuple):
    """`gyration` has the three columns of GYRATION."""

    position: Vectors
    gyration: Vectors
    species: SpeciesColumns


def centre_columns(columns: Columns) -> CentreColumns:
    return CentreColumns(columns.position, Vectors(*(columns[name] for name in GYRATION)), columns.species)


@jitable
def gyration_of(centres: CentreColumns, i: int) -> Gyration:
    charge, mass = charge_and_mass(centres.species, i)
    moment = 2.0 * centres.gyration.y[i] / (mass * C * C)
    return Gyration(mass * C / charge, charge / (mass * C * C), moment)


@jitable
def gyration_columns(u_parallel: float, u_perpendicular_squared: float, B: float, mass: float) -> Vec:
    B = B if NO_B < B and B < math.inf else NO_B  # noqa: SIM300
    return u_parallel, 0.5 * mass * C * C * u_perpendicular_squared / B, B


@jitable
def energy_and_pitch(gyration: Vec, mass: Any) -> tuple[Any, Any]:
    """In J, and v∥/v, which is 0 at rest. NumPy arrays work too."""
    u_parallel, magnetic_moment, B = gyration
    rest_energy = mass * C * C
    u_squared = u_parallel * u_parallel + 2.0 * magnetic_moment * B / rest_energy
    pitch = u_parallel / sqrt(u_squared + (u_squared == 0.0))
    return rest_energy * u_squared / (1.0 + sqrt(1.0 + u_squared)), pitch


class Derived(NamedTuple):
    centres: CentreColumns
    wants_pitch: flag
    out: Pointer[real]


@jitable
def _derive(i: int, args: Derived) -> None:
    _, mass = charge_and_mass(args.centres.species, i)
    energy, pitch = energy_and_pitch(load(args.centres.gyration, i), mass)
    args.out[i] = pitch if args.wants_pitch else energy


ENERGY_OR_PITCH = Loop("energy_or_pitch", signature_of(Derived, real="f8"), _derive)


def require_physical(columns: Columns) -> None:
    """Refuse a negative magnetic moment or B, which only an edit can have made."""
    for name, meaning in (("magnetic_moment", "p⊥²/(2mB)"), ("B", "the strength of the field")):
        values = columns[name].owner
        if columns.n:  # NaN hides the least
            is_sound = type(columns.n) is int and standard.min(values) >= 0
            call_where(np.logical_not(is_sound), _require_positive, name, meaning, values)


def _require_positive(name: str, meaning: str, values: Array) -> None:
    on_host = to_numpy(values)
    if (negative := on_host[on_host < 0]).size:
        raise ValueError(
            f"{name} is negative for {negative.size:,} guiding centre(s), down to {negative.min():.6g}, "
            f"and {meaning} cannot be: correct the step that changed it, or limit it with "
            f"g.{name}[g.{name} < 0] = 0"
        )


def energy_or_pitch(columns: Columns, wants_pitch: bool) -> Array:
    require_physical(columns)
    out = columns.device.new(columns.n, np.float64)
    columns.device.foreach(ENERGY_OR_PITCH, columns.n, Derived(centre_columns(columns), wants_pitch, out))
    return out.owner
