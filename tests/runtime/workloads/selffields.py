"""Launch the kernels of space charge."""

import contextlib
import warnings

import numpy as np

import numgpu as ng


def wild(n, dtype):
    """A bunch with strays, particles behind the cathode or yet to be born, and some that are not finite."""
    rng = np.random.default_rng(0)
    state = rng.normal(0, 0.6, (6, n))
    state[0, :3], state[1, 3:6], state[2, 6:9], state[5, 9:12] = [(np.nan, np.inf, -1e29)] * 4
    state[:3, 12:14] *= 1e6
    births = rng.uniform(0, 4e-9, n) * (np.arange(n) % 2)
    return ng.Particles(*state, weight=rng.uniform(1, 2, n), birth_time=births, device="cuda", dtype=dtype)


def run(n):
    """Such bunches may well be refused, once all kernels have met them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ng.SpaceChargeWarning)
        p = wild(n, np.float64)
        with contextlib.suppress(ng.AccuracyError):
            ng.gather(ng.self_field(p, (16, 17, 19), cathode=-1.0), p)
        with contextlib.suppress(ng.AccuracyError):
            ng.scan(lambda k: moved(wild(n, np.float64), k), [1.0, 2.0, 3.0], errors="nan")
        with contextlib.suppress(ng.AccuracyError):
            space_charge = ng.SpaceCharge((19, 16, 17), every=2)
            ng.track(wild(n, np.float32), ng.UniformField(), 1e-9, 3, "boris", space_charge=space_charge)
    x = np.random.default_rng(1).normal(size=(3, n))
    p = ng.Particles(*x, 0, 0, 0, device="cuda")
    ng.self_field(ng.Particles(*x, 0, 0, 0, device="cuda", dtype=np.float32))
    ng.gather(ng.self_field(p), p)
    ng.track(p, ng.UniformField(), 1e-12, 2, "boris", space_charge=ng.SpaceCharge())


def moved(p, Bz):
    ng.track(p, ng.UniformField(B=(0, 0, 1e-6 * Bz)), 1e-12, 2, space_charge=ng.SpaceCharge(cathode=-1.0))
    return p.time
