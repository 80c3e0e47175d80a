"""What each rank does: `scans.py DEVICE`. A scan over ranks has the bits of one rank's."""

import sys

import numpy as np
import pytest
from mpi4py.MPI import COMM_WORLD as comm

import numgpu as ng
from tests.scans.test_scan import few, size_after

(device,) = sys.argv[1:]
ng.mpi.bind(comm, device)
taken = []


def f(length):
    p = few(device)
    size = size_after(2.0, p, length)
    taken.append(length._settings)
    return size, ng.beam_stats(p), p


lengths = [0.1, 0.05, 0.02, -0.1, 0.15]
sizes, stats, beams = ng.scan(f, lengths, errors="nan", comm=comm)
assert (taken, list(ng.scan_errors())) == ([2], [3])
expected = ng.scan(f, lengths, errors="nan")
np.testing.assert_array_equal(sizes, expected[0])
assert stats == expected[1]
np.testing.assert_array_equal(ng.to_numpy(beams[4].x), ng.to_numpy(expected[2][4].x))
assert ng.scan(f, lengths[:1], comm=comm)[0].tolist() == [sizes[0]]
with pytest.raises(ValueError, match=r"on rank 1, .*row 3 of the settings fails"):
    ng.scan(f, lengths, comm=comm)
with pytest.raises(ValueError, match="differ in settings"):
    ng.scan(f, [0.1 + comm.rank], comm=comm)
print(f"rank {comm.rank} passed", flush=True)
