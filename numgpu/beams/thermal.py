"""A uniform plasma with Maxwell-Jüttner momenta."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import constants

from numgpu import checks
from numgpu.beams.drawing import GRAIN, Sample
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.parameter_checks import not_negative
from numgpu.numbers.philox import key_for, on_circle, uniforms
from numgpu.particles import Particles
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add_scaled, dot, scale
from numgpu.runtime.access import Vectors, store
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import f8, i8, signature_of
from numgpu.species import Species, electron

_HOTTEST = 1e150
"""In units of mc². No particle has over 111 kT, so the square of its momentum is still a float64."""
_ROOT_TWO = math.sqrt(2)


@each_setting
def thermal_plasma(
    n: int,
    *,
    density: float,
    temperature: float,
    box: Any,
    drift: Any = (0.0, 0.0, 0.0),
    species: Species = electron,
    seed: Any = 0,
    device: str = "cpu",
    dtype: Any = None,
) -> Particles:
    """n macroparticles of one species, uniform in `box` = ((x0, x1), (y0, y1), (z0, z1)) in m.

    The momenta follow the relativistic Maxwell-Jüttner distribution at `temperature` (K; 1 eV is 11,604.5 K)
    in a frame that moves with u = γβ = `drift`. `density` (m⁻³) is that in the box's own frame. `seed` is
    anything that `np.random.default_rng` takes.
    """
    sample = Sample(n, species, device, dtype)
    drift = checks.vector("drift", drift)
    x, y, z = (_side(f"box[{k}]", side) for k, side in enumerate(checks.triple("box", box)))
    corner, widths = zip(x, y, z, strict=True)
    total_weight = not_negative("density", density) * math.prod(widths)
    theta = constants.k * not_negative("temperature", temperature) / (species.mass * constants.c**2)
    if theta > _HOTTEST:
        raise ValueError(f"temperature gives kT = {theta:.3g} mc², and the most is {_HOTTEST:g}: it is in K")

    key = key_for("thermal_plasma", seed)
    positions, momenta = sample.allocate()
    args = Thermal(positions, momenta, key, corner, widths, theta, _odds(theta), drift, math.hypot(1, *drift))
    for kernel in thermal_kernels(sample.real):
        sample.device.foreach(kernel, sample.n, args)
    return sample.particles(positions, momenta, total_weight)


class Thermal(NamedTuple):
    """`theta` is kT/(mc²), and `boost` is the γ of `drift`."""

    position: Vectors
    momentum: Vectors
    key: tuple[i8, i8]
    corner: tuple[f8, f8, f8]
    widths: tuple[f8, f8, f8]
    theta: f8
    odds: tuple[f8, f8, f8]
    drift: tuple[f8, f8, f8]
    boost: f8


def _odds(theta: float) -> tuple[float, float, float]:
    """The chances that `_kinetic_energy` tries a gamma distribution of shape up to 3/2, 2 and 5/2."""
    parts = np.array([math.sqrt(math.pi / 2), 1, math.sqrt(9 * math.pi / 8), 2]) * theta ** (np.arange(4) / 2)
    first, second, third, _ = (parts.cumsum() / parts.sum()).tolist()
    return first, second, third


@jitable
def _kinetic_energy(i: int, args: Thermal, attempt: int) -> float:
    """γ − 1 = k, with density √k √(k + 2) (1 + k) exp(−k/θ), or NaN if this attempt is rejected.

    With √2 + √k in place of √(k + 2) that is a sum of four gamma distributions, of which over 70% is kept.
    Each whole unit of a shape is an exponential number, and a half is one times a random squared cosine.
    """
    shape, test = uniforms(args.key, i, 3 * attempt + 3)
    first, second = uniforms(args.key, i, 3 * attempt + 4)
    last, turn = uniforms(args.key, i, 3 * attempt + 5)
    cosine = on_circle(1.0, turn)[0]
    part = 1.0 if shape >= args.odds[2] else cosine * cosine
    if shape >= args.odds[0]:
        first *= second
        part = part if shape >= args.odds[1] else 0.0
    k = -args.theta * (math.log(first) + part * math.log(last))
    return k if test * (_ROOT_TWO + math.sqrt(k)) <= math.sqrt(k + 2.0) else math.nan


@jitable
def _boosted(u: Vec, gamma: float, chance: float, args: Thermal) -> Vec:
    """A boost weights each momentum by 1 + β·v/c, and so does reversing some of those against the drift."""
    along = dot(args.drift, u)
    sign = -1.0 if -along > chance * args.boost * gamma else 1.0
    return add_scaled(scale(sign, u), sign * along / (args.boost + 1.0) + gamma, args.drift)


@jitable
def _momentum(i: int, args: Thermal, k: float) -> Vec:
    height, turn = uniforms(args.key, i, 2)  # equal heights of a sphere have equal areas
    x, y = on_circle(2.0 * math.sqrt(height * (1.0 - height)), turn)
    u = scale(math.sqrt(k * (k + 2.0)), (x, y, 2.0 * height - 1.0))
    return _boosted(u, 1.0 + k, uniforms(args.key, i, 1)[1], args)


@jitable
def _draw(i: int, args: Thermal) -> None:
    x, y = uniforms(args.key, i, 0)
    z = uniforms(args.key, i, 1)[0]
    corner, widths = args.corner, args.widths
    store(args.position, i, (corner[0] + widths[0] * x, corner[1] + widths[1] * y, corner[2] + widths[2] * z))
    store(args.momentum, i, _momentum(i, args, _kinetic_energy(i, args, 0)))


@jitable
def _draw_rejected(i: int, args: Thermal) -> None:
    if math.isnan(args.momentum.x[i]):
        attempt = 0
        k = math.nan
        while math.isnan(k):
            attempt += 1
            k = _kinetic_energy(i, args, attempt)
        store(args.momentum, i, _momentum(i, args, k))


@functools.cache
def thermal_kernels(real: str) -> tuple[Loop, Loop]:
    """The first attempt, and then the others. With no loop inside it, the first runs in a CPU's vectors."""
    signature = signature_of(Thermal, real=real)
    return (
        Loop(f"thermal_plasma_{real}", signature, _draw, grain=GRAIN),
        Loop(f"thermal_plasma_rejected_{real}", signature, _draw_rejected),
    )


def _side(name: str, side: Any) -> tuple[float, float]:
    """The low end and the width."""
    ends = [checks.finite(name, end) for end in side] if checks.is_sequence(side) else []
    if len(ends) != 2 or not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError(f"{name} must be a pair (low, high) with low below high, not {side!r}")
    return ends[0], ends[1] - ends[0]
