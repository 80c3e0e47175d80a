"""A Gaussian beam from its Twiss parameters."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu import checks
from numgpu.beams.drawing import GRAIN, Sample
from numgpu.numbers.by_setting import call_where, sqrt
from numgpu.numbers.parameter_checks import finite, not_negative, positive, require, vector
from numgpu.numbers.parameters import in_turn
from numgpu.numbers.philox import key_for, normals
from numgpu.ops.transfer import to_numpy
from numgpu.particles import Particles
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import Vectors, store
from numgpu.runtime.arrays import view
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, i4, i8, signature_of
from numgpu.species import Species, electron


def gaussian_beam(
    n: int,
    *,
    gamma: float,
    emittance: Any,
    beta: Any,
    alpha: Any = 0.0,
    sigma_z: float = 0.0,
    energy_spread: float = 0.0,
    charge: float | None = None,
    position: Any = (0.0, 0.0, 0.0),
    species: Species = electron,
    seed: Any = 0,
    device: str = "cpu",
    dtype: Any = None,
) -> Particles:
    """n macroparticles of a Gaussian beam that moves along +z, centred on `position` (m).

    `emittance` (m, normalised) and the Twiss `beta` (m) and `alpha` are each a number, or a pair for x and y.
    `sigma_z` is the rms length in m, and `energy_spread` is the rms of γ over `gamma`. `charge` is the total
    in C, whose sign is the species'; without it each weight is 1. `seed` is anything that
    `np.random.default_rng` takes.
    """
    numbers = gamma, emittance, beta, alpha, sigma_z, energy_spread, charge, position, seed
    sample = Sample(n, species, device, dtype, numbers)
    gamma = finite("gamma", gamma)
    position = vector("position", position)
    require(gamma > 1, "gamma must be above 1 for a beam that moves, not {}", gamma)
    emittances = _pair("emittance", emittance, not_negative)
    betas = _pair("beta", beta, positive)
    alphas = _pair("alpha", alpha, finite)
    x, y = (_ellipse(gamma, *plane) for plane in zip(emittances, betas, alphas, strict=True))
    sigma_z = not_negative("sigma_z", sigma_z)
    sigma_gamma = gamma * not_negative("energy_spread", energy_spread)
    total_weight = sample.n if charge is None else _particles_in(charge, species)

    key = in_turn(key_for, "gaussian_beam", seed)
    positions, momenta = sample.allocate()
    too_slow = view(sample.device.zeros(1, np.int32))
    args = Gaussian(positions, momenta, too_slow, key, position, x, y, sigma_z, gamma, sigma_gamma)
    sample.device.foreach(gaussian_kernel(sample.real), sample.n, args)
    p = sample.particles(positions, momenta, total_weight)
    call_where(sample.device.download(too_slow)[0] != 0, _refuse_too_slow, gamma, p)
    return p


def _refuse_too_slow(gamma: float, p: Particles) -> None:
    raise ValueError(
        f"gamma = {gamma} leaves {np.isnan(to_numpy(p.uz)).sum():,} particles no momentum along z: "
        "raise gamma or beta, or lower the emittance or the energy spread"
    )


class Ellipse(NamedTuple):
    """One transverse plane: the rms position in m, and the rms momentum at any one position."""

    size: f8
    spread: f8
    alpha: f8


class Gaussian(NamedTuple):
    """A particle with too little energy for its ux and uy gets NaN for uz, and sets `too_slow`."""

    position: Vectors
    momentum: Vectors
    too_slow: Pointer[i4]
    key: tuple[i8, i8]
    centre: tuple[f8, f8, f8]
    x: Ellipse
    y: Ellipse
    sigma_z: f8
    gamma: f8
    sigma_gamma: f8


@jitable
def _in_ellipse(ellipse: Ellipse, normal: tuple[float, float]) -> tuple[float, float]:
    return ellipse.size * normal[0], ellipse.spread * (normal[1] - ellipse.alpha * normal[0])


@jitable
def _draw(i: int, args: Gaussian) -> None:
    x, ux = _in_ellipse(args.x, normals(args.key, i, 0))
    y, uy = _in_ellipse(args.y, normals(args.key, i, 1))
    along, energy = normals(args.key, i, 2)
    gamma = args.gamma + args.sigma_gamma * energy
    uz_squared = (gamma - 1.0) * (gamma + 1.0) - ux * ux - uy * uy
    if uz_squared < 0.0 or gamma < 1.0:
        args.too_slow[0] = 1
        uz_squared = math.nan
    store(args.position, i, (args.centre[0] + x, args.centre[1] + y, args.centre[2] + args.sigma_z * along))
    store(args.momentum, i, (ux, uy, math.sqrt(uz_squared)))


@functools.cache
def gaussian_kernel(real: str) -> Loop:
    return Loop(f"gaussian_beam_{real}", signature_of(Gaussian, real=real), _draw, grain=GRAIN)


def _ellipse(gamma: float, emittance: float, beta: float, alpha: float) -> Ellipse:
    momentum = sqrt((gamma - 1) * (gamma + 1))
    return Ellipse(sqrt(emittance * beta / momentum), sqrt(emittance * momentum / beta), alpha)


def _particles_in(charge: float, species: Species) -> float:
    neutral = "a neutral species cannot carry a charge: leave charge out, and set p.weight"
    require(species.charge != 0, neutral)
    return abs(finite("charge", charge) / species.charge)


def _pair(name: str, value: Any, check: Any) -> list[float]:
    pair = value if checks.is_sequence(value) else (value, value)
    if len(pair) != 2:
        raise ValueError(f"{name} must be a number or a pair for x and y, not {checks.describe(value)}")
    return [check(name, each) for each in pair]
