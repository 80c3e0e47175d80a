"""One number for each particle, to be binned."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from scipy import constants

from numgpu.kernels.spec import Loop, Pointer
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, dot, sqrt

NAMES = ("x", "y", "z", "ux", "uy", "uz", "r", "xp", "yp", "gamma", "energy", "time_offset")
_EV_PER_KG = constants.c**2 / constants.e


@jitable
def every_quantity(x: Vec, u: Vec, mass: Any, time_offset: Any) -> tuple[Any, ...]:
    """In the order of NAMES. The kinetic energy is in eV. NumPy arrays serve as well as numbers."""
    squared = dot(u, u)
    gamma = sqrt(1 + squared)
    energy = mass * _EV_PER_KG * squared / (1 + gamma)
    return (*x, *u, sqrt(x[0] * x[0] + x[1] * x[1]), u[0] / u[2], u[1] / u[2], gamma, energy, time_offset)


@jitable
def _wide(arrays: tuple[Pointer, ...], i: int) -> Vec:
    return np.float64(arrays[0][i]), np.float64(arrays[1][i]), np.float64(arrays[2][i])


@functools.cache
def quantity(real: str) -> Loop:
    """Write the quantity `which`, or `filler` where it is not finite or the particle is left out."""

    @jitable
    def body(i: int, args: tuple[Any, ...]) -> None:
        out, position, momentum, status, mixed, masses, mass, timed, offsets, which, stopped_too, filler = (
            args
        )
        own_mass, offset = masses[i] if mixed else mass, offsets[i] if timed else 0.0
        value = every_quantity(_wide(position, i), _wide(momentum, i), own_mass, offset)[which]
        out[i] = value if math.isfinite(value) and (stopped_too or status[i] == 0) else filler

    arrays = (f"{real}*",) * 3
    signature = ("f8*", arrays, arrays, "i1*", "i4", "f8*", "f8", "i4", "f8*", "i4", "i4", "f8")
    return Loop(f"quantity_{real}", signature, body)
