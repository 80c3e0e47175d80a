"""Track an openPMD beam through a plasma lens and a solenoid, inside a beam pipe.

    python examples/beamline.py [beam.h5]
    mpirun -n 2 python -m mpi4py examples/beamline.py [beam.h5]

Without a file it makes a 100 MeV electron beam. It writes beamline.png and the final beam, beamline.h5.
Inside the solenoid the beam rotates, which shows as a larger emittance until it leaves.
"""

import argparse
import math
import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.constants import c

import numgpu as ng

LENGTH, STEPS, PIPE_RADIUS = 1.5, 1500, 1e-3  # m, 1, m


def plasma_lens(x, y, z, t, gradient, center):
    """A current along z in a 3 cm capillary: an azimuthal field that grows with the radius."""
    g = gradient * 0.5 * (1 - math.tanh((abs(z - center) - 0.015) / 0.003))
    return 0.0, 0.0, 0.0, -g * y, g * x, 0.0


def solenoid(strength, center):
    """An RZ map of a coil 30 cm long, near its axis."""
    r, z = np.linspace(0, 2e-3, 5), np.linspace(-0.3, 0.3, 601)
    on_axis = strength * 0.5 * (np.tanh((z + 0.15) / 0.02) - np.tanh((z - 0.15) / 0.02))
    Br, Bz = np.outer(-r / 2, np.gradient(on_axis, z)), np.outer(np.ones_like(r), on_axis)
    return ng.RZField(r, center + z, B=(Br, 0, Bz))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("beam", nargs="?", help="an openPMD file with a beam that moves along +z")
parser.add_argument("--species")
parser.add_argument("--iteration", type=int)
parser.add_argument("--particles", type=int, default=100_000, help="how many to make, without a file")
parser.add_argument("--device", default="auto", choices=["auto", "cuda", "cpu"])
parser.add_argument("--output", type=Path, default=Path(), help="the folder to write to")
args = parser.parse_args()
args.output.mkdir(parents=True, exist_ok=True)

comm = None
if {"PMI_RANK", "PMIX_RANK"} & os.environ.keys():  # started by mpirun or srun
    from mpi4py.MPI import COMM_WORLD as comm
device = (ng.mpi.bind(comm, args.device) if comm else ng.bind(args.device)).device

if args.beam is None:
    made = ng.gaussian_beam(
        args.particles, gamma=200, emittance=2e-6, beta=0.003, sigma_z=5e-6, energy_spread=0.01, charge=5e-11
    )
    share = ng.mpi.split(made, comm) if comm else made
    args.beam = ng.io.write_particles(args.output / "beamline_input.h5", share, comm=comm)

p = ng.io.read_particles(args.beam, args.species, args.iteration, device, comm=comm)
p.drift_to()  # for a beam that was stored at one z

# The lens makes a beam from a point parallel, and the solenoid focuses it again, whatever its momentum.
start = ng.beam_stats(p, comm=comm)
rigidity = start.mean_uz * p.species.mass * c / p.species.charge  # T m
lens = ng.AnalyticField(plasma_lens, gradient=rigidity / (0.2 * 0.03), center=start.mean_z + 0.2)
field = lens + solenoid(5 * rigidity, start.mean_z + 0.7)
pipe = ng.Cylinder((0, 0, 0), (0, 0, 1), PIPE_RADIUS, outside=True)
dt = LENGTH / STEPS / (c * start.mean_uz / start.mean_gamma)

run = ng.track(p, field, dt, STEPS, stop=pipe, every=10, stats=True, comm=comm)
ng.io.write_particles(args.output / "beamline.h5", p, comm=comm)

if not comm or comm.rank == 0:
    print(f"{run.stats[-1].charge / start.charge:.2%} of the charge passes the pipe\n{run.stats[-1]}")
    figure, (size, emittance) = plt.subplots(2, sharex=True, layout="constrained")
    ng.plot.statistics(run, "mean_z", ("sigma_x", "sigma_y"), ax=size)
    ng.plot.statistics(run, "mean_z", ("emittance_x", "emittance_y"), ax=emittance)
    size.label_outer()
    figure.savefig(args.output / "beamline.png", dpi=120)
