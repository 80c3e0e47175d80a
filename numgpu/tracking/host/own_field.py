"""The space charge of a run, which is solved for before each block of steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from numgpu import checks, collective
from numgpu.errors import SpaceChargeWarning
from numgpu.fields import UniformField
from numgpu.numbers.by_setting import Mask, highest, in_any, is_nonzero, where
from numgpu.particles import any_columns_of
from numgpu.particles.duplicates import require_distinct
from numgpu.runtime.arrays import View, view
from numgpu.runtime.cuda.device import Gpu
from numgpu.runtime.cuda.graphs import Graph
from numgpu.runtime.device import Launch
from numgpu.runtime.kernels import Kernel, by_setting
from numgpu.runtime.stand_in import is_rehearsed
from numgpu.selffields import block, notes
from numgpu.selffields.accuracy import verdicts
from numgpu.selffields.accuracy.direct_sum import GLANCE, IN_FULL
from numgpu.selffields.kernels import GRID_KERNELS, particle_kernels
from numgpu.selffields.rest_frame import AXES_TURN
from numgpu.selffields.solver import Solver, first_shape
from numgpu.selffields.sources import WHOLE, motion_of, sources_of
from numgpu.tracking.host.backup import COPY_MOTION, COPY_WORDS, CopyMotion, new_motion
from numgpu.tracking.host.block_lengths import BlockLengths
from numgpu.tracking.host.census import CENSUS
from numgpu.tracking.integrators.integrator import Clock
from numgpu.tracking.kernel.in_blocks import InBlock

if TYPE_CHECKING:
    from numgpu.tracking.host.tracker import Tracker

_SOLVES_BEFORE_A_GRAPH = 4
_CHANGE_BETWEEN_CHECKS = 1.5
_EVEN = 0.95
"""Well past where the layer at the cathode has faded."""


def own_field_kernels(kind: str = "run") -> list[Kernel]:
    """All but the tracking kernel, for a GPU's "run" or "scan"."""
    kernels = [*particle_kernels("f8"), COPY_MOTION, COPY_WORDS, CENSUS]
    return [*(map(by_setting, kernels) if kind == "scan" else kernels), *GRID_KERNELS]


class OwnField:
    """It serves all the legs of a run until a plane. With `unborn_fly`, the beam starts at fixed position.

    `halfway` is the motion that is tracked to each block's middle, or None where particles fly freely.
    `noted` has the notes as they were at the last look. `lengths` serves a run that chooses them.
    """

    def __init__(self, options: Tracker, unborn_fly: bool = False) -> None:
        assert options.space_charge
        self.every = options.space_charge.every
        self._columns = columns = any_columns_of(options.p)
        self._comm = comm = options.comm
        model, cathode = options.space_charge._model, options.space_charge.cathode

        def allocate() -> None:
            self._block = view(columns.device.zeros(block.SIZE, np.float64))
            self.halfway = None if _flies_freely(options) else new_motion(columns)
            sources = sources_of(columns, cathode, self._block)._replace(unborn_fly=unborn_fly)
            if self.halfway:
                sources = sources._replace(motion=self.halfway, is_halfway=True)
            self.solver = Solver(columns, sources, model, comm)

        collective.together(comm, allocate)
        require_distinct(columns, comm, "the space charge would count")
        nodes = first_shape(columns, model, comm)
        collective.together(comm, lambda: self.solver.lay_out(nodes, [WHOLE]))
        self._next = [columns.device.prepare(block.NEXT, 1, block.Next(self._block))]
        if self.halfway:
            copy = CopyMotion(motion_of(columns), self.halfway, True)
            self._next.append(columns.device.prepare(COPY_MOTION, columns.n, copy))
        self.noted: list[Any] = [0.0] * notes.SIZE
        self.solves = 0
        self._nearness: Any = self.solver.nearest
        self.lengths = BlockLengths()
        self._launches: dict[Any, list[Launch]] = {}

    @property
    def state(self) -> list[View]:
        """What a block leaves for the next."""
        return [self.solver.notes, self.solver.former_push]

    def field(self, external: Any, goes_halfway: bool = False) -> InBlock:
        return InBlock(external, self.solver.push, self._block, goes_halfway)

    def begin(self, clock: Clock, first: Any, every: int, steps: Any, forgets_change: bool = False) -> None:
        """The next block begins at the step `first`, and the last ends at `steps`."""
        self._nearest = highest(self._nearness)
        args = block.Blocks(
            self._block, *clock, first, every, steps, self._nearness, self.solver.notes, forgets_change
        )
        self._columns.device.foreach(block.BEGIN, 1, args)

    def skip(self) -> None:
        """Go to the next block, in which nothing moves."""
        self._next[0]()

    def solve(self, go_halfway: Launch | None, may_check: Mask = False) -> None:
        """Go to the next block, and find its push. Unless it `may_check`, this does not wait for a GPU."""
        if is_rehearsed(self._columns.device):
            return
        for launch in self._next:
            launch()
        if go_halfway:
            go_halfway()
        self._take("solve")
        if in_any(may_check) and in_any(self.check(self.solver.noted(), may_check)):
            self._take("solve")
        self._take("notes")
        self.solves += 1

    def _take(self, part: str) -> None:
        """As one launch on a GPU, once that pays. Not with MPI, whose sums run on the host."""
        device, solver = self._columns.device, self.solver
        key = part, self._nearest
        if key not in self._launches:
            self._launches[key] = (
                solver.prepare_solve(key[1]) if part == "solve" else solver.prepare_notes(key[1])
            )
        launches = self._launches[key]
        if (
            self.solves >= _SOLVES_BEFORE_A_GRAPH
            and isinstance(device, Gpu)
            and self._comm is None
            and len(launches) > 2
        ):
            launches[:] = [Graph(device.context, launches[:], [*self._columns.arrays.values()])]
        for launch in launches:
            launch()

    def check(self, noted: list[Any], chosen: Mask) -> Mask:
        """Check the latest solve against a direct sum, if the force has changed enough since the last check.

        Tell which settings have got a new layout.
        """
        if is_rehearsed(self._columns.device):
            return False
        verdicts.require_solvable(noted, self._columns.dtype)
        due = chosen & (noted[notes.CHANGE_UNCHECKED] > _CHANGE_BETWEEN_CHECKS)
        if in_any(renewed := in_any(due) and self.solver.improve(due, self._nearest, GLANCE, IN_FULL)):
            self._launches.clear()
        return renewed

    def look(self, blocks_left: Any = 0, length: Any = None) -> None:
        """Wait for the solves so far, and refuse what is wrong. `length` is that of a fixed block, in s."""
        self.noted = self.solver.noted()
        verdicts.require_sound_run(self.noted, blocks_left, length)
        if self.solver.nearest != block.FAR:
            clearance = self.noted[notes.CLEARANCE]
            is_piled_up = (clearance == 0) | (self.noted[notes.EVENNESS] < _EVEN)
            nearness = where(clearance < AXES_TURN[1], block.WITH_IMAGE, block.FAR)
            self._nearness = where(is_piled_up, block.WITH_LAYER, nearness)

    def finish(self) -> None:
        self.solver.require_none_set_aside()
        verdicts.require_in_front(self.noted)
        for message in verdicts.left_out(self.noted):
            checks.warn(message, SpaceChargeWarning)


def _flies_freely(options: Tracker) -> bool:
    """Chosen blocks are checked after they have been taken, so they need a copy all the same."""
    field = options.field
    if type(field) is not UniformField or options.stop or options.tolerance is not None:
        return False
    return not any(in_any(is_nonzero(part)) for vector in field._values for part in vector)
