"""The least emittance that a VHF gun and its solenoid can give 100 pC, for each bunch length.

    python examples/injector_front.py [--population 512] [--generations 6]

Each generation is one scan, with space charge and the image charge. The laser's spot and pulse, the gun's
phase and the solenoid vary. Children are drawn near the settings that no other beats in both emittance and
length. It writes injector_front.png. Without a GPU, try --population 16 --generations 2.
"""

import argparse
import time

import matplotlib.pyplot as plt
import numpy as np
from scipy.constants import c, e, m_e
from scipy.stats import norm, qmc, truncnorm

import numgpu as ng

CHARGE, TRANSVERSE_ENERGY, SCREEN = 100e-12, 0.25, 1.0  # C, eV, m
LOW, HIGH = np.array([(0.5e-3, 1.2e-3), (3e-12, 20e-12), (-0.4, 0.1), (0.04, 0.065)]).T  # m, s, rad, T

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--population", type=int, default=512)
parser.add_argument("--generations", type=int, default=6)
parser.add_argument("--particles", type=int, default=4000)
parser.add_argument("--device", default="auto", choices=["auto", "cuda", "cpu"])
args = parser.parse_args()
device = ng.bind(args.device).device

z = np.linspace(0, 0.15, 151)
cavity = ng.RZField.from_axis(
    z, Ez=-10.136e6 * (np.tanh((z + 0.0375) / 0.015) - np.tanh((z - 0.0375) / 0.015))
)
z = np.linspace(-0.24, 0.24, 241)
Bz = (z + 0.04) / np.hypot(z + 0.04, 0.056) - (z - 0.04) / np.hypot(z - 0.04, 0.056)
solenoid = ng.RZField.from_axis(z + 0.24653, Bz=(Bz - Bz[0]) / np.ptp(Bz))

# A quiet start: a uniform disc of radius 1, Gaussian in time and cut at 3σ, with a thermal spread of momenta.
area, turn, birth, *thermal = qmc.Halton(6, seed=0).random(args.particles).T
x, y = np.sqrt(area) * [np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)]
ux, uy, uz = norm.ppf(thermal) * np.sqrt(TRANSVERSE_ENERGY * e / (m_e * c**2))
births = truncnorm.ppf(birth, -3, 3)


def injector(k):
    radius, duration, phase, peak_B = k[0], k[1], k[2], k[3]
    state = radius * x, radius * y, 0, ux, uy, np.abs(uz)
    p = ng.Particles(*state, weight=CHARGE / e / len(x), birth_time=duration * births, device=device)
    field = cavity.oscillating(187e6, phase) + peak_B * solenoid
    stats = ng.beam_stats(ng.track(p, field, until=SCREEN, space_charge=ng.SpaceCharge(cathode=0.0)).arrived)
    return np.stack([1e12 * stats.sigma_t, 1e6 * np.sqrt(stats.emittance_x * stats.emittance_y)])


def front_of(results):
    """The rows that no other beats in both columns, from the shortest bunch on."""
    order = np.argsort(results[:, 0])
    emittance = results[order, 1]
    return order[emittance == np.fmin.accumulate(emittance)]


rng, started = np.random.default_rng(0), time.perf_counter()
settings, results = np.empty((0, 4)), np.empty((0, 2))
new = qmc.scale(qmc.LatinHypercube(4, seed=0).random(args.population), LOW, HIGH)
for generation in range(args.generations):
    settings = np.vstack([settings, new])
    results = np.vstack([results, ng.scan(injector, new, errors="nan")])
    front = front_of(results)
    print(f"{len(results):,} runs in {time.perf_counter() - started:.0f} s, and {len(front)} on the front")
    spread = 0.1 * 0.7**generation * (HIGH - LOW)
    new = np.clip(settings[rng.choice(front, args.population)] + rng.normal(0, spread, new.shape), LOW, HIGH)

figure, axes = plt.subplots(layout="constrained")
axes.plot(*results.T, ".", color="0.8", markersize=2, label="all settings")
points = axes.scatter(*results[front].T, c=1e3 * settings[front, 0], s=14, zorder=3, label="the front")
figure.colorbar(points, label="radius of the laser spot (mm)")
axes.set(
    xlabel="rms bunch length (ps)", ylabel="normalised emittance (µm)", ylim=(0, 2 * results[front, 1].max())
)
axes.legend()
figure.savefig("injector_front.png", dpi=120)
