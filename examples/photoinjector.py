"""A 100 pC bunch from the cathode of a VHF gun through its solenoid, with space charge and the image charge.

    python examples/photoinjector.py [--gun Ez.dat] [--solenoid Bz.dat]

A file has two columns: z in m, and the field on the axis in any unit. Without one, a map like that of the
APEX gun is computed. It writes photoinjector.png. The emittance is large inside the solenoid, where the bunch
rotates, and has a minimum behind it, where the solenoid has lined the slices up again.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from scipy.constants import c, e, m_e
from scipy.stats import truncnorm

import numgpu as ng

FREQUENCY, PEAK_E = 187e6, 20e6  # Hz, V/m
SOLENOID_Z, PEAK_B = 0.24653, 0.057  # m, T
CHARGE, RADIUS, DURATION, TRANSVERSE_ENERGY = 100e-12, 0.5e-3, 8.5e-12, 0.25  # C, m, s (rms), eV


def gun_profile():
    """Ez across a gap of 4 cm, which fades into the exit pipe."""
    z = np.linspace(0, 0.15, 301)
    return z, np.tanh((z + 0.0375) / 0.015) - np.tanh((z - 0.0375) / 0.015)


def solenoid_profile():
    """Bz of a short coil, 8 cm long and 5.6 cm in radius."""
    z = np.linspace(-0.24, 0.24, 481)
    Bz = (z + 0.04) / np.hypot(z + 0.04, 0.056) - (z - 0.04) / np.hypot(z - 0.04, 0.056)
    return z, Bz - Bz[0]


def emitted(n, device):
    """A uniform disc, Gaussian in time and cut at 3σ, with a thermal spread of momenta."""
    rng = np.random.default_rng(0)
    spot = RADIUS * np.sqrt(rng.random(n)) * np.exp(2j * np.pi * rng.random(n))
    ux, uy, uz = rng.normal(0, np.sqrt(TRANSVERSE_ENERGY * e / (m_e * c**2)), (3, n))
    births = DURATION * truncnorm.rvs(-3, 3, size=n, random_state=rng)
    state = spot.real, spot.imag, np.zeros(n), ux, uy, np.abs(uz)
    return ng.Particles(*state, weight=CHARGE / e / n, birth_time=births, device=device)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--gun", help="Ez on the axis, from the cathode on")
parser.add_argument("--solenoid", help="Bz on the axis, about the solenoid's centre")
parser.add_argument("--particles", type=int, default=50_000)
parser.add_argument("--device", default="auto", choices=["auto", "cuda", "cpu"])
args = parser.parse_args()

p = emitted(args.particles, ng.bind(args.device).device)
z_gun, Ez = np.loadtxt(args.gun, unpack=True) if args.gun else gun_profile()
z_coil, Bz = np.loadtxt(args.solenoid, unpack=True) if args.solenoid else solenoid_profile()


def gun(phase):
    return ng.RZField.from_axis(z_gun, Ez=-PEAK_E * Ez / np.abs(Ez).max(), frequency=FREQUENCY, phase=phase)


phase = ng.autophase(gun, p)
field = gun(phase) + ng.RZField.from_axis(z_coil + SOLENOID_Z, Bz=PEAK_B * Bz / np.abs(Bz).max())

run = ng.track(p, field, duration=4.65e-9, stats=True, space_charge=ng.SpaceCharge(cathode=0.0))
print(f"The gun's phase is {np.degrees(phase):.2f}°.\n{run.stats[-1]}")

figure, (size, emittance) = plt.subplots(2, sharex=True, layout="constrained")
z, sigma_x, sigma_z, emittance_x, covariance = (
    getattr(run.stats, name) for name in ("mean_z", "sigma_x", "sigma_z", "emittance_x", "covariance")
)
transverse = covariance[:, [0, 1, 3, 4]][:, :, [0, 1, 3, 4]]
uncoupled = np.abs(np.linalg.det(transverse)) ** 0.25
size.plot(z, 1e3 * sigma_x, z, 1e3 * sigma_z)
size.set(ylabel="rms size (mm)")
size.legend([r"$\sigma_x$", r"$\sigma_z$"])
emittance.plot(z, 1e6 * emittance_x, z, 1e6 * uncoupled)
emittance.legend([r"$\epsilon_x$", r"$\sqrt{\epsilon_{4D}}$, without the rotation"])
emittance.set(xlabel="z (m)", ylabel="normalised emittance (µm)", yscale="log", ylim=(0.1, None))
figure.savefig("photoinjector.png", dpi=120)
