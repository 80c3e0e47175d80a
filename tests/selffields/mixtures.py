"""Bunches that are sums of Gaussians, each with a velocity of its own, and their push by quadrature."""

from typing import NamedTuple

import numpy as np
from scipy.constants import c
from scipy.spatial.transform import Rotation

import numgpu as ng
from tests.selffields.bunches import COULOMB


class Blob(NamedTuple):
    """`sigmas` are in the lab, along axes that `turn` has rotated."""

    n: int
    sigmas: tuple
    centre: tuple = (0, 0, 0)
    turn: tuple = (0, 0, 0)
    u: tuple = (0, 0, 0)
    weight: float = 1e3
    species: ng.Species = ng.electron

    @property
    def matrix(self):
        return Rotation.from_rotvec(self.turn).as_matrix() * self.sigmas

    def fields(self, x):
        """E and B at the points x[3, n]."""
        gamma = np.hypot(1, np.linalg.norm(self.u))
        beta = np.array(self.u) / gamma
        stretch = np.eye(3) + gamma**2 / (gamma + 1) * np.outer(beta, beta)
        axes, sigmas, _ = np.linalg.svd(stretch @ self.matrix)
        r = axes.T @ stretch @ (x - np.c_[list(self.centre)])
        logs = np.arange(2 * np.log(sigmas.min()) - 12, 2 * np.log(max(sigmas.max(), abs(r).max())) + 10, 0.4)
        widths = 2 * sigmas[:, None] ** 2 + np.exp(logs)
        terms = 0.4 * np.exp(logs - r.T**2 @ (1 / widths)) / np.sqrt(widths.prod(axis=0))
        charge = self.n * self.weight * self.species.charge
        E = axes @ (2 / np.sqrt(np.pi) * COULOMB * charge * r * ((1 / widths) @ terms.T))
        E = gamma * E - gamma**2 / (gamma + 1) * np.outer(beta, beta @ E)
        return E, np.cross(beta, E, axis=0) / c


def particles(blobs, device, rng):
    def of(blob):
        x = blob.matrix @ rng.normal(size=(3, blob.n)) + np.c_[list(blob.centre)]
        return ng.Particles(*x, *blob.u, weight=blob.weight, species=blob.species, device=device)

    return ng.concatenate(list(map(of, blobs)))


def push_error(blobs, p, field):
    """The rms error of E + v × B in each particle's rest frame, over its rms."""
    p = p[np.arange(0, len(p), -(-len(p) // 2000))]
    x, u = (np.array([ng.to_numpy(getattr(p, kind + axis)) for axis in "xyz"]) for kind in ("", "u"))
    gamma = np.hypot(1, np.linalg.norm(u, axis=0))

    def at_rest(E, B):
        return gamma * E + c * np.cross(u, B, axis=0) - u * (u * E).sum(axis=0) / (gamma + 1)

    exact = at_rest(*np.sum([blob.fields(x) for blob in blobs], axis=0))
    return np.linalg.norm(at_rest(*map(ng.to_numpy, ng.gather(field, p))) - exact) / np.linalg.norm(exact)


def random_blobs(kind, n, rng):
    gamma = 10 ** rng.uniform(0, 2.5) if rng.random() < 0.7 else 1.0
    sigmas = 1e-3 * 10 ** rng.uniform(-1, 1, 3) / (1, 1, gamma ** rng.random())
    one = Blob(n, sigmas, turn=rng.normal(size=3) * rng.choice([0, 0.1, 1]), u=(0, 0, np.sqrt(gamma**2 - 1)))
    part = round(n * rng.uniform(0.05, 0.5))
    rest = one._replace(n=n - part)
    if kind == "split":
        count = rng.integers(2, 9)
        apart = 10 ** rng.uniform(0.7, 3.5) * sigmas.max()
        line = rng.random() < 0.5
        places = np.outer(np.arange(count), (0, 0, 1)) if line else rng.normal(size=(count, 3))
        return [one._replace(n=n // count, centre=apart * place) for place in places]
    if kind == "halo":
        return [rest, one._replace(n=part, sigmas=sigmas * 10 ** rng.uniform(0.5, 3))]
    if kind == "spike":
        thin = (
            10 ** rng.uniform(-2.5, -1, 3) ** rng.choice([1, 1, 3], 3) if rng.random() < 0.5 else (1, 1, 0.01)
        )
        return [
            rest,
            one._replace(
                n=part, sigmas=sigmas * np.maximum(thin, 1e-3), centre=one.matrix @ rng.normal(size=3)
            ),
        ]
    if kind == "chirped":
        slices = np.linspace(-1, 1, 9)
        growth = np.exp(rng.uniform(0.2, 1.5) * slices)
        return [
            one._replace(n=n // 9, centre=one.matrix @ (0, 0, 6 * z), u=(0, 0, gamma * more))
            for z, more in zip(slices, growth, strict=True)
        ]
    if kind == "mixed":
        other = rng.choice([0, -1, 0.2]) * np.array(one.u)
        return [rest, one._replace(n=part, u=other, species=ng.proton, weight=10 ** rng.uniform(0, 2.7))]
    return [one]


KINDS = "tilted", "split", "halo", "spike", "chirped", "mixed"
