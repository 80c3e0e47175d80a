"""The cold two-stream instability, as a particle-in-cell loop whose arrays stay on their device.

Two electron beams cross at ±v₀ over a fixed background. The fastest mode grows at half a beam's plasma
frequency. On a GPU this needs CuPy, for the FFT.
"""

import argparse
import importlib

import numpy as np
from scipy.constants import c, e, epsilon_0, m_e

import numgpu as ng

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--particles", type=int, default=1 << 18, help="in each beam")
parser.add_argument("--device", default="auto")
options = parser.parse_args()

density, v0, cells, n = 1e18, 0.01 * c, 64, options.particles
omega = np.sqrt(density * e**2 / (epsilon_0 * m_e))
k = np.sqrt(3) / 2 * omega / v0
length, dt, steps = 2 * np.pi / k, 0.05 / omega, 480
grid = ng.Grid((cells, 1, 1), (length / cells, 1.0, 1.0))

even = np.arange(n) * length / n
x = np.concatenate([even + 1e-8 / k * np.sin(k * even), even])
ux = np.repeat([v0, -v0], n) / np.sqrt(c**2 - v0**2)
p = ng.Particles(x, 0, 0, ux, 0, 0, weight=density * length / n, device=options.device)

xp = importlib.import_module("numpy" if p.device == "cpu" else "cupy")
# Gauss's law, mode by mode. The background cancels mode 0.
gauss = xp.asarray(np.append(0, 1 / (1j * k * np.arange(1, cells // 2 + 1) * epsilon_0)))
amplitude = xp.empty(steps)
for step in range(steps):
    rho = xp.asarray(ng.deposit_charge(p, grid, outside="periodic"))
    modes = gauss * xp.fft.rfft(rho.ravel())
    Ex = xp.fft.irfft(modes).reshape(grid.shape)
    E, B = ng.gather(ng.GridField(grid, E=(Ex, 0, 0), outside="periodic"), p)
    ng.push(p, E, B, dt)
    amplitude[step] = abs(modes[1])

late = np.arange(steps // 2, steps)  # the modes that do not grow have been left behind
rate = np.polyfit(late * dt, np.log(ng.to_numpy(amplitude)[late]), 1)[0]
print(f"growth rate on {p.device}: {rate:.4g} /s, which is {rate / (omega / 2):.4f} of theory")
