"""The fields that the tests of guiding centres share.

Compiling takes seconds, so there are two kinds: the tokamak with a wall, and a function with a plane.
"""

import functools
import math

import numpy as np
from scipy.constants import e

import numgpu as ng

MEV = 1e6 * e
EARTH = 6378137.0
F_TOKAMAK = 5.3 * 6.2
_C = (
    2.21808016e-2,
    -1.28841781e-1,
    -4.17718173e-2,
    -6.22680280e-2,
    6.20083978e-3,
    -1.20524711e-3,
    -3.70147050e-5,
)


def psi(R, Z):
    """The Solov'ev equilibrium of ASCOT5's tests, in Wb/rad."""
    r, z, A = R / 6.2, Z / 6.2, -0.155
    log = np.log(r)
    terms = (
        1,
        r**2,
        r**2 * log - z**2,
        r**4 - 4 * r**2 * z**2,
        3 * r**4 * log - 9 * r**2 * z**2 - 12 * r**2 * z**2 * log + 2 * z**4,
        r**6 - 12 * r**4 * z**2 + 8 * r**2 * z**4,
        8 * z**6 - r**2 * z**4 * (140 + 120 * log) + r**4 * z**2 * (75 + 180 * log) - 15 * r**6 * log,
    )
    return 200 * (
        (1 - A) * r**4 / 8 + A * r**2 * log / 2 + sum(c * term for c, term in zip(_C, terms, strict=True))
    )


@functools.cache
def tokamak(F=F_TOKAMAK, outside="zero"):
    r, z = np.linspace(3.5, 9, 111), np.linspace(-5, 5, 201)
    return ng.RZField.from_flux(r, z, psi(r[:, None], z), F, outside)


VESSEL = ng.Wall([3.6, 8.9, 8.9, 3.6], [-4.9, -4.9, 4.9, 4.9])
FAR = ng.Plane((0, 0, 1e30), (0, 0, 1))


def in_tokamak(g, dt, steps, stop=VESSEL, **options):
    return ng.track(g, tokamak(), dt, steps, stop=stop, **options)


def dipole(x, y, z, t, moment):
    r2 = x * x + y * y + z * z
    size = moment / (r2 * r2 * np.sqrt(r2))
    return 0.0, 0.0, 0.0, -3 * size * x * z, -3 * size * y * z, size * (r2 - 3 * z * z)


DIPOLE, COMPRESSING, TURNING, CROSSED, MIRROR, CUSP, JUMP, WELL, WAVE, RIPPLE, SWITCH, THROAT = range(12)
COLUMN = 12


def _any_case(x, y, z, t, case, a, b):
    if case == DIPOLE:
        return dipole(x, y, z, t, a)
    if case == COMPRESSING:  # B_z = 1 + a·t with the E that it induces, and E_z = b
        return 0.5 * a * y, -0.5 * a * x, b, 0.0, 0.0, 1 + a * t
    if case == TURNING:  # about y at the rate a. The E that it induces is along it, and so gives no drift
        Bx, Bz = math.sin(a * t), math.cos(a * t)
        return -a * Bx * y, 0.0, -a * Bz * y, Bx, 0.0, Bz
    if case == CROSSED:
        return 0.0, a, 0.0, 0.0, 0.0, b
    if case == MIRROR:
        return 0.0, 0.0, 0.0, -x * z, -y * z, 1 + z * z
    if case == CUSP:
        return 0.0, 0.0, 0.0, -0.5 * x, -0.5 * y, z
    if case == WELL:  # the potential a·(z² − (x² + y²)/2)/2
        return 0.5 * a * x, 0.5 * a * y, -a * z, 0.0, 0.0, 1.0
    if WAVE <= case <= RIPPLE:  # of the amplitude a, on a steady E
        return 100.0 + a * math.sin(b * (t if case == WAVE else z)), 0.0, 0.0, 0.0, 0.0, 1.0
    if case == THROAT:  # at z = 1, of the height a and the width b
        s = (z - 1) / b
        rise = a * math.exp(-s * s)
        return 0.0, 0.0, 0.0, x * s * rise / b, y * s * rise / b, 1 + rise
    if case == COLUMN:  # whose field lines twist by a in rad/m, and with the radial field b·r
        return b * x, b * y, 0.0, -a * y, a * x, 1.0
    if case == SWITCH:  # on at 1 µs, within the time b
        return a * (1 + math.tanh((t - 1e-6) / b)), 0.0, 0.0, 0.0, 0.0, 1.0
    return 0.0, 0.0, 0.0, 0.0, 0.0, 1.0 if z < 1 else a + np.sqrt(b)


def formula(case, a=0.0, b=0.0):
    return ng.AnalyticField(_any_case, case=case, a=a, b=b)


def earth():
    return formula(DIPOLE, 3.07e-5 * EARTH**3)


def host(g, *names):
    return [ng.to_numpy(getattr(g, name)) for name in names]
