"""Under mpirun: the ranks' shares of a bunch move as the whole bunch does, even if one is empty."""

import sys

import numpy as np
from mpi4py.MPI import COMM_WORLD as comm

import numgpu as ng
from tests.selffields.bunches import SHAPE, ball, electrons, emitted_pulse, error, state

for border in (5e-4, 1.0):
    whole = electrons(1e-3 * ball(4000) * [[1], [1], [2]], sys.argv[1], (0, 0, 1), charge=-1e-11)
    whole.x[0] = 10.0
    mine = np.flatnonzero((ng.to_numpy(whole.z) > border) == comm.rank)
    share = whole[mine]
    for p, ranks in ((whole, None), (share, comm)):
        ng.track(p, ng.UniformField(), 1e-10, 6, space_charge=ng.SpaceCharge(SHAPE, every=2), comm=ranks)
    assert not len(mine) or error(state(share)[3:5], state(whole)[3:5, mine]) < 1e-9

whole = emitted_pulse(sys.argv[1], 1000)
share = whole[np.flatnonzero((ng.to_numpy(whole.birth_time) > 0) == comm.rank)]
gun, options = ng.UniformField(E=(0, 0, -2e7)), {"until": 0.01, "space_charge": ng.SpaceCharge(cathode=0.0)}
together = ng.beam_stats(ng.track(share, gun, comm=comm, **options).arrived, comm=comm)
assert abs(together.sigma_x / ng.beam_stats(ng.track(whole, gun, **options).arrived).sigma_x - 1) < 1e-7
print("passed", flush=True)
