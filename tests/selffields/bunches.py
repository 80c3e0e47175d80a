"""Bunches, and their fields in closed form."""

import numpy as np
from scipy.constants import e, epsilon_0
from scipy.special import erf, ndtri
from scipy.stats import qmc, truncnorm

import numgpu as ng

COULOMB = 1 / (4 * np.pi * epsilon_0)
CHARGE = -1e-9
SHAPE = (24, 24, 24)


def quiet(n, axes=3):
    """Evenly spread numbers between 0 and 1, of shape (axes, n), which have little shot noise."""
    return qmc.Halton(axes, seed=1).random(n).T


def gaussian(n):
    return ndtri(quiet(n))


def ball(n):
    """Uniform within a radius of 1."""
    cube, cos, turn = quiet(n)
    across = np.sqrt(1 - (2 * cos - 1) ** 2) * np.exp(2j * np.pi * turn)
    return np.cbrt(cube) * np.array([across.real, across.imag, 2 * cos - 1])


def electrons(x, device, u=(0, 0, 0), charge=CHARGE, **options):
    x = np.asarray(x, float)
    momenta = [np.broadcast_to(np.asarray(part, float), x[0].shape) for part in u]
    options.setdefault("weight", -charge / e / max(x.shape[1], 1))
    return ng.Particles(*x, *momenta, device=device, **options)


def gaussian_field(x, sigma, charge=CHARGE):
    """E of a round Gaussian bunch at rest."""
    r = np.linalg.norm(x, axis=0)
    s = r / sigma
    return COULOMB * charge * (erf(s / np.sqrt(2)) - np.sqrt(2 / np.pi) * s * np.exp(-s * s / 2)) * x / r**3


def fields_at(field, x, device):
    """E and B at some points, as NumPy arrays."""
    return [ng.to_numpy(each) for each in ng.gather(field, electrons(x, device))]


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def state(p):
    return np.array([ng.to_numpy(getattr(p, name)) for name in ("x", "y", "z", "ux", "uy", "uz")])


def emitted_pulse(device, n, radius=5e-4, duration=8.5e-12, charge=-1e-10):
    """A cold uniform disc on the plane z = 0, which is born as a Gaussian in time that is cut at 3σ."""
    area, turn, birth = quiet(n)
    spot = radius * np.sqrt(area) * np.exp(2j * np.pi * turn)
    births = duration * truncnorm.ppf(birth, -3, 3)
    return electrons([spot.real, spot.imag, 0 * area], device, charge=charge, birth_time=births)
