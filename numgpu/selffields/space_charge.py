"""`SpaceCharge` and `self_field`."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from numgpu import checks, collective, pickling
from numgpu.errors import SpaceChargeWarning
from numgpu.fields.base import Field
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import each_setting
from numgpu.particles import Particles, at_one_time, columns_of
from numgpu.particles.duplicates import require_distinct
from numgpu.runtime.arrays import view
from numgpu.selffields import block
from numgpu.selffields.accuracy import verdicts
from numgpu.selffields.accuracy.direct_sum import FINAL
from numgpu.selffields.accuracy.layouts import LEAST_NODES, MOST_NODES
from numgpu.selffields.field import SelfField
from numgpu.selffields.frame import Nodes
from numgpu.selffields.solver import Model, Solver, first_shape
from numgpu.selffields.sources import WHOLE, sources_of

MOST_IN_ALL = 1 << 29
"""The kernels count the doubled grid's modes in 32 bits."""


@dataclass(frozen=True)
class SpaceCharge:
    """Give this to `track` as `space_charge=`, and the particles feel their own field.

    numgpu chooses the grids and, in a run without dt, when to solve. It checks the force against a direct
    sum, and raises AccuracyError where it cannot be right. `cathode` is the z in m of a conducting plane,
    which adds the image charge; the bunch is at greater z. With a `current` in A, the particles are a slice
    of a coasting beam, which has no ends.

    `shape` fixes the nodes of each grid, 8 to 4,096 along each axis. The last axis is the one nearest to the
    velocity. In a run with dt, the field is solved for once in `every` steps.
    """

    shape: tuple[int, int, int] | None = None
    every: int = 1
    cathode: float | None = None
    _: KW_ONLY
    current: float | None = None

    _CACHES = ()

    __reduce__ = pickling.reduce

    def __post_init__(self) -> None:
        own = vars(self)
        own["shape"] = None if self.shape is None else _checked_shape(self.shape)
        own["every"] = checks.count("every", self.every, least=1)
        if isinstance(self.cathode, bool):
            raise TypeError(f"cathode is a plane's z in m, not {self.cathode}: pass 0.0, say, or None")
        if self.cathode is not None:
            own["cathode"] = parameter_checks.finite("cathode", self.cathode)
        if self.current is not None:
            own["current"] = abs(parameter_checks.finite("current", self.current))
            if self.cathode is not None:
                raise ValueError(
                    "a beam with a current has no ends, and so no cathode: leave out one of them"
                )

    @property
    def _model(self) -> Model:
        is_coasting = self.current is not None
        return Model(
            Nodes(*self.shape) if self.shape else None, self.current if is_coasting else 0.0, is_coasting
        )


@each_setting
def self_field(
    p: Particles,
    shape: tuple[int, int, int] | None = None,
    *,
    cathode: float | None = None,
    current: float | None = None,
    comm: Any = None,
) -> Field:
    """The moving particles' own E and B at `p.time`, as a field that does not change with time.

    `shape`, `cathode` and `current` are as for `SpaceCharge`, and so is the check of the force at the
    particles. Particles with a `time_offset` count where `drift_to()` would put them. With `comm=`, an mpi4py
    communicator, all ranks receive the field of all their particles.
    """
    settings = collective.together(comm, lambda: SpaceCharge(shape, cathode=cathode, current=current))
    collective.require_same(comm, lambda: vars(settings))
    columns = collective.together(comm, lambda: columns_of(at_one_time(p)))
    device = columns.device
    now = view(device.zeros(block.SIZE, np.float64))
    device.foreach(block.BEGIN, 1, block.Blocks(now, p.time, 0.0, 0, 0, 0, block.WITH_LAYER))
    sources = sources_of(columns, settings.cathode, now)
    solver = collective.together(comm, lambda: Solver(columns, sources, settings._model, comm))
    require_distinct(columns_of(p), comm, "the space charge would count")
    nodes = first_shape(columns, settings._model, comm)
    collective.together(comm, lambda: solver.lay_out(nodes, [WHOLE]))
    solver.solve()
    noted = solver.noted()
    verdicts.require_solvable(noted, columns.dtype)
    verdicts.require_in_front(noted)
    if solver.improve(True, solver.nearest, FINAL):
        solver.solve()
    for message in verdicts.left_out(noted):
        checks.warn(message, SpaceChargeWarning)
    first, *others = map(SelfField, solver.tables())
    return sum(others, first)


def _checked_shape(shape: Any) -> tuple[int, ...]:
    lengths = checks.triple("shape", shape)
    nodes = tuple(checks.count(f"shape[{axis}]", n) for axis, n in enumerate(lengths))
    if not all(LEAST_NODES <= n <= MOST_NODES for n in nodes) or math.prod(nodes) > MOST_IN_ALL:
        raise ValueError(
            f"shape must have {LEAST_NODES} to {MOST_NODES:,} nodes along each axis, and at most 2**29 in "
            f"all, not {nodes}: (32, 32, 32) and (64, 64, 64) are usual"
        )
    return nodes
