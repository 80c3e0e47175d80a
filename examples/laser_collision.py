"""A 500 MeV electron beam meets a laser pulse head on, with and without radiation reaction."""

import argparse
import math

import matplotlib.pyplot as plt
import numpy as np
from scipy.constants import c, e, m_e

import numgpu as ng

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--particles", type=int, default=50_000)
parser.add_argument("--figure", default="laser_collision.png")
args = parser.parse_args()
print("Running on the", ng.bind("auto"))


def pulse(x, y, z, t, a0, k, length, waist):
    """Polarised along x and moving towards −z. It is much shorter than its Rayleigh length."""
    s = z + c * t
    Ex = (
        a0
        * m_e
        * c**2
        * k
        / e
        * math.exp(-((s / length) ** 2) - (x * x + y * y) / waist**2)
        * math.cos(k * s)
    )
    return Ex, 0, 0, 0, -Ex / c, 0


laser = ng.AnalyticField(pulse, a0=30, k=2 * np.pi / 0.8e-6, length=5e-6, waist=10e-6)
rng = np.random.default_rng(3)
x, y, z = rng.normal(0, [[4e-6], [4e-6], [1e-6]], (3, args.particles))
beam = ng.Particles(x, y, z - 24e-6, 0, 0, rng.normal(980, 15, args.particles), device="auto")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for radiating, label in ((False, "Lorentz force only"), (True, "with radiation reaction")):
    p = beam.copy()
    run = ng.track(p, laser, 0.8e-6 / c / 80, 2400, radiation_reaction=radiating, every=20, stats=True)
    energy = [row.mean_gamma * m_e * c**2 / e / 1e6 for row in run.stats]
    print(f"Mean energy, {label}: {energy[0]:.1f} MeV before, {energy[-1]:.1f} MeV after")
    left.plot(run.t * 1e15, energy, label=label)
    counts, edges = ng.histogram(p.uz, 100, (0, 1100))
    right.stairs(ng.to_numpy(counts), edges * m_e * c**2 / e / 1e6)
left.set(xlabel="time (fs)", ylabel="mean energy (MeV)")
left.legend()
right.set(xlabel="final $p_z$ (MeV/c)", ylabel="electrons in a bin")
figure.savefig(args.figure, dpi=110)
