"""A tolerance study: 1,000 FODO lines, each with its own shifted and rolled quadrupoles.

    python examples/tolerances.py

The errors are drawn first, one row for each line, and one scan takes them all. It writes tolerances.png.
"""

import argparse
import time

import matplotlib.pyplot as plt
import numpy as np
from scipy.constants import c, e, m_e

import numgpu as ng

QUADRUPOLES, SPACING, LENGTH, STRENGTH = 20, 0.5, 0.1, 17.6  # m, m and 1/m²
SHIFT, ROLL = 100e-6, 1e-3  # rms, in m and rad
PIPE, GAMMA = 5e-3, 200  # the pipe's diameter in m

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--lines", type=int, default=1000)
parser.add_argument("--particles", type=int, default=200, help="in each line")
parser.add_argument("--device", default="auto", choices=["auto", "cuda", "cpu"])
args = parser.parse_args()

source = {"gamma": GAMMA, "emittance": 5e-6, "beta": 1.0, "energy_spread": 1e-3}
beam = ng.gaussian_beam(args.particles, **source, device=args.device)
gradient = STRENGTH * np.sqrt(GAMMA**2 - 1) * m_e * c / e
monitors = SPACING * np.arange(1, QUADRUPOLES + 1)
pipe = ng.Cylinder((0, 0, 0), (0, 0, 1), PIPE / 2, outside=True)


def study(errors):
    """`errors` has each quadrupole's shift in x and y, and its roll."""
    line = sum(
        ng.Quadrupole(SPACING * i + 0.2, LENGTH, (-1) ** i * gradient)
        .rotated((0, 0, 1), roll)
        .shifted((x, y, 0))
        for i, (x, y, roll) in enumerate(errors)
    )
    pencil = ng.Particles(0, 0, 0, 0, 0, np.sqrt(GAMMA**2 - 1), device=args.device)
    screens = [ng.Plane((0, 0, z), (0, 0, 1)) for z in monitors]
    orbit = ng.track(pencil, line, until=monitors[-1] + 0.1, screens=screens)
    run = ng.track(beam.copy(), line, until=monitors[-1], stop=pipe)
    return {"x": [ng.mean(seen.x) for seen in orbit.screens], "passed": 1 - run.stopped / len(beam)}


errors = np.random.default_rng(1).normal(0, (SHIFT, SHIFT, ROLL), (args.lines, QUADRUPOLES, 3))
started = time.perf_counter()
found = ng.scan(study, errors)
print(f"{args.lines:,} lines took {time.perf_counter() - started:.2g} s, with any compiling")
rms = np.sqrt(np.mean(found["x"] ** 2, axis=0))
good = np.mean(found["passed"] >= 0.99)
print(f"The rms orbit at the end is {1e3 * rms[-1]:.2f} mm, and {good:.0%} of the lines pass 99% of the beam")

figure, (orbits, losses) = plt.subplots(1, 2, figsize=(10, 3.8), width_ratios=(3, 2), layout="constrained")
orbits.plot(monitors, 1e3 * found["x"][:200].T, color="C0", alpha=0.1, linewidth=0.8)
orbits.plot(monitors, 1e3 * np.outer(rms, [1, -1]), color="C1", label=["rms of all lines", None])
orbits.axhline(500 * PIPE, color="k", linestyle="--", label="pipe")
orbits.axhline(-500 * PIPE, color="k", linestyle="--")
orbits.set(xlabel="z (m)", ylabel="orbit in x (mm)", title=f"Quadrupoles shifted by {1e6 * SHIFT:g} µm rms")
orbits.legend(loc="upper left", bbox_to_anchor=(0, 0.93))
losses.hist(100 * found["passed"], bins=np.linspace(0, 100, 26), log=True)
losses.set(xlabel="beam that passes the pipe (%)", ylabel="lines", title=f"{good:.0%} pass 99% of it")
figure.savefig("tolerances.png", dpi=110)
