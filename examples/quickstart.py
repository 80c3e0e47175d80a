"""Push a warm electron plasma through crossed fields, and measure its E × B drift."""

import argparse
import time

import numpy as np
from scipy.constants import c

import numgpu as ng

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--particles", type=int, default=10_000_000)
parser.add_argument("--device", default="auto", help="cpu, cuda or auto")
args = parser.parse_args()

print("Running on the", ng.bind(args.device))

rng = np.random.default_rng(1)
ux, uy, uz = rng.normal(0, 0.003, (3, args.particles))
p = ng.Particles(0, 0, 0, ux, uy, uz, species=ng.electron, device=args.device)

E, B = (0, 1e6, 0), (0, 0, 1.0)  # V/m and T
steps, turns = 200, 4
dt = turns * 2 * np.pi * ng.electron.mass / abs(ng.electron.charge * B[2]) / steps

ng.push(p, E, B, 0.0)  # on the CPU, the first call compiles
ng.synchronize()
started = time.perf_counter()
for _ in range(steps):
    ng.push(p, E, B, dt)
ng.synchronize()
rate = len(p) * steps / (time.perf_counter() - started)

print(f"Pushed {len(p):,} electrons for {steps} steps, at {rate:.2e} particle-steps/s")
print(f"Drift velocity: {ng.mean(p.x) / p.time:.9e} m/s; E/B is {E[1] / B[2]:.0e}")
print(f"Spread along B: {np.sqrt(ng.var(p.z)) / (c * p.time):.9f} c; fastest: id {ng.argmax(p.uz)}")
