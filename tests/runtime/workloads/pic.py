"""Launch the kernels of numgpu.catalog.pic."""

from unittest import mock

import numpy as np

import numgpu as ng
from numgpu.pic import on_gpu
from tests.runtime.workloads.core import RNG, put, wild


def step(p, shape, order, outside):
    grid = ng.Grid(shape, 0.1, (-0.5, -0.5, -0.5))
    E, B = RNG.normal(size=(2, 3, *shape))
    field = ng.GridField(grid, 1e7 * E, 0.03 * B, "yee", order, outside)
    ng.push_and_deposit(p, field, 3e-10, put(np.zeros((3, *shape))))


def run(n):
    p = wild(n, "f8")
    p.birth_time = RNG.uniform(0, 9e-10, n) * (np.arange(n) % 2)
    step(p, (9, 8, 17), 1, "periodic")
    with mock.patch.multiple(on_gpu, FEWEST_TO_PACK=1, mixed_share=lambda shape: -1):
        step(p, (9, 8, 17), 1, "periodic")
    step(wild(n, "f4"), (1, 1, 12), 3, "stop")
    ng.deposit_current(p, ng.Grid((40, 41, 42), 0.03), outside="periodic", staggering="yee")
