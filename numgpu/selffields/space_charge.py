"""`SpaceCharge` and `self_field`."""

from __future__ import annotations

import math
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from numgpu import checks, collective, pickling
from numgpu.fields.base import Field
from numgpu.numbers.by_setting import each_setting
from numgpu.particles import Particles, at_one_time, columns_of
from numgpu.particles.duplicates import require_distinct
from numgpu.runtime.device import Device
from numgpu.selffields.frame import Nodes
from numgpu.selffields.poisson import Poisson
from numgpu.selffields.solver import Solver

LEAST_NODES, MOST_NODES = 8, 4096
"""Along an axis."""
MOST_IN_ALL = 1 << 29
"""The kernels count the doubled grid's modes in 32 bits."""


@dataclass(frozen=True)
class SpaceCharge:
    """Give this to `track` as `space_charge=`, and the particles feel their own field.

    `shape` counts the nodes, 8 to 4,096 along each axis, of a grid that follows the bunch. The last axis is
    along its velocity. The field is solved for once in `every` steps, and moves with the bunch in between.
    `cathode` is the z in m of a conducting plane, which adds the image charge; the bunch is at greater z.

    The field is electrostatic in the bunch's rest frame, with open boundaries. A `SpaceChargeWarning` tells
    of an energy spread too large for that, and of a bunch that the grid does not resolve. The grid's memory
    is kept for the next run, for as long as this object lives.
    """

    shape: tuple[int, int, int]
    every: int = 1
    cathode: float | None = None
    _idle: deque[Poisson] = field(
        default_factory=lambda: deque(maxlen=1), init=False, repr=False, compare=False
    )

    __reduce__ = pickling.reduce

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", _checked_shape(self.shape))
        object.__setattr__(self, "every", checks.count("every", self.every, least=1))
        if isinstance(self.cathode, bool):
            raise TypeError(f"cathode is a plane's z in m, not {self.cathode}: pass 0.0, say, or None")
        if self.cathode is not None:
            object.__setattr__(self, "cathode", checks.finite("cathode", self.cathode))

    def _solver(self, p: Particles, external: Field, comm: Any) -> Solver:
        """A solver hands its memory, plans and Green function back when it is dropped, for the next run."""
        columns = columns_of(p)
        try:
            poisson = self._idle.pop()
        except IndexError:
            poisson = None
        if poisson is None or poisson.device is not columns.device:
            poisson = self._new_poisson(columns.device)
        solver = Solver(columns, poisson, self.cathode, external, comm)
        weakref.finalize(solver.field, self._idle.append, poisson)
        return solver

    def _new_poisson(self, device: Device) -> Poisson:
        return Poisson(device, Nodes(*self.shape), has_image=self.cathode is not None)


@each_setting
def self_field(
    p: Particles, shape: tuple[int, int, int], *, cathode: float | None = None, comm: Any = None
) -> Field:
    """The moving particles' own E and B at `p.time`, as a field that does not change with time.

    `shape` and `cathode` are as for `SpaceCharge`. Beyond the grid, the field is that of a uniform ellipsoid
    with the bunch's charge and rms sizes. Particles with a `time_offset` count where `drift_to()` would put
    them. With `comm=`, an mpi4py communicator, all ranks receive the field of all their particles.
    """
    settings = collective.together(comm, lambda: SpaceCharge(shape, cathode=cathode))
    collective.require_same(comm, lambda: {"shape": settings.shape, "cathode": settings.cathode})

    def prepare() -> Solver:
        columns = columns_of(at_one_time(p))
        poisson = settings._new_poisson(columns.device)
        return Solver(columns, poisson, settings.cathode, external=None, comm=comm)

    solver = collective.together(comm, prepare)
    require_distinct(columns_of(p), comm, "the space charge would count")
    solver.solve(p.time, 0.0, 0)
    solver.report()
    return solver.field


def _checked_shape(shape: Any) -> tuple[int, ...]:
    lengths = checks.triple("shape", shape)
    nodes = tuple(checks.count(f"shape[{axis}]", n) for axis, n in enumerate(lengths))
    if not all(LEAST_NODES <= n <= MOST_NODES for n in nodes) or math.prod(nodes) > MOST_IN_ALL:
        raise ValueError(
            f"shape must have {LEAST_NODES} to {MOST_NODES:,} nodes along each axis, and at most 2**29 in "
            f"all, not {nodes}: (32, 32, 32) and (64, 64, 64) are usual"
        )
    return nodes
