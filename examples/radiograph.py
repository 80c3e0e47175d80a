"""A proton radiograph: 14.7 MeV protons from a point cross magnetic filaments and land on a screen."""

import argparse
import time

import matplotlib.pyplot as plt
import numpy as np
from scipy.constants import c, e

import numgpu as ng

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--particles", type=int, default=10_000_000)
parser.add_argument("--nodes", type=int, default=256)
parser.add_argument("--figure", default="radiograph.png")
args = parser.parse_args()
print("Running on the", ng.bind("auto"))
rng = np.random.default_rng(2)

# Twelve current filaments along z in a 2 mm cube, each ringed by its magnetic field.
SIDE, SOURCE, SCREEN = 2e-3, -0.01, 0.1
grid = ng.Grid([args.nodes] * 3, SIDE / (args.nodes - 1), [-SIDE / 2] * 3)
x, y, z = np.meshgrid(*grid.axes, indexing="ij", sparse=True)
Bx = By = 0
for x0, y0, sign in zip(*rng.uniform(-6e-4, 6e-4, (2, 12)), [1, -1] * 6, strict=True):
    ring = sign * 30 / 1.2e-4 * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / 1.2e-4**2)
    Bx, By = Bx - ring * (y - y0), By + ring * (x - x0)
profile = np.exp(-((z / 4e-4) ** 2))
field = ng.GridField(grid, B=(Bx * profile, By * profile, 0))

u = np.sqrt((1 + 14.7e6 * e / (ng.proton.mass * c**2)) ** 2 - 1)
speed, slopes = c * u / np.hypot(1, u), rng.uniform(-0.1, 0.1, (2, args.particles))
uz = u / np.sqrt(1 + (slopes**2).sum(0))
p = ng.Particles(0, 0, SOURCE, *slopes * uz, uz, species=ng.proton, device="auto")
p.drift_to((-SIDE / 2 - SOURCE) / speed)

# Steps of half a cell through the cube, then long ones to the screen.
tracker = ng.Tracker(p, field, grid.spacing[2] / 2 / speed, stop=ng.Plane((0, 0, SCREEN), (0, 0, 1)))
started = time.perf_counter()
tracker.run(int(2.3 * args.nodes))
arrived = tracker.run(4, dt=SCREEN / 2 / speed).stopped
print(
    f"{arrived:,} of {len(p):,} protons reached the screen, tracked in {time.perf_counter() - started:.2f} s"
)

counts, _, _ = ng.histogram2d(p.x, p.y, int(np.sqrt(len(p)) / 8), [(-0.01, 0.01)] * 2)
counts = ng.to_numpy(counts)
figure, axes = plt.subplots(figsize=(6, 5), layout="constrained")
image = axes.imshow(
    counts.T / counts.mean(), "gray", origin="lower", extent=(-10, 10, -10, 10), vmin=0, vmax=3
)
axes.set(xlabel="x on the screen (mm)", ylabel="y on the screen (mm)", title="Proton radiograph")
figure.colorbar(image, label="fluence over its mean")
figure.savefig(args.figure, dpi=110)
