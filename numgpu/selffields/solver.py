"""One bunch's solver: its groups, and the launches of a solve in their order."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import Any, NamedTuple, cast

import numpy as np

from numgpu import collective
from numgpu.errors import AccuracyError
from numgpu.grid import Floats
from numgpu.numbers import scanning
from numgpu.numbers.by_setting import Mask, call_where, common, highest, in_any, minimum, where
from numgpu.numbers.parameters import in_turn, stacked, values_of
from numgpu.ops.ranks import sum_over_ranks
from numgpu.particles.columns import Columns
from numgpu.runtime.arrays import View, view
from numgpu.runtime.arrays.stacks import as_length, in_use
from numgpu.runtime.device import Launch, Record
from numgpu.runtime.kernels import Reduction
from numgpu.selffields import frame as at
from numgpu.selffields import layer, laying, moments, notes, rest_frame
from numgpu.selffields.accuracy import direct_sum, grouping, layouts, pace
from numgpu.selffields.accuracy.layouts import Layout
from numgpu.selffields.block import FAR, WITH_LAYER
from numgpu.selffields.deposit import Deposit
from numgpu.selffields.field import Gather, Solution, gather
from numgpu.selffields.frame import Nodes
from numgpu.selffields.poisson import NODE, Poisson
from numgpu.selffields.sources import OF_LAYER, WHOLE, Pushes, Shares, Sources, sample_of

_WORSE = 1.5
"""A layout that missed the aim is looked into again when its error has grown so much."""


class Model(NamedTuple):
    """With no `shape`, numgpu chooses. The `current` counts only in a beam that `is_coasting`."""

    shape: Nodes | None
    current: Any
    is_coasting: bool


class _Group(NamedTuple):
    shares: Shares
    sums: View
    tables: Solution


class Solver:
    """`push` is that of the latest solve, for the block that the sources name. All ranks take part."""

    def __init__(self, columns: Columns, sources: Sources, model: Model, comm: Any) -> None:
        columns.require_whole(comm, "the space charge would be that of this share")
        self._columns = columns
        self._device = device = columns.device
        self._sources = sources
        self._model = model
        self._comm = comm
        self.push = Pushes(*(device.new(columns.n, np.float64) for _ in range(3)))
        self.notes = device.holding_copy(view(notes.at_first()), np.float64)
        self.former_push = view(device.zeros(pace.FORMER * pace.SAMPLE, np.float64))
        self.nearest = WITH_LAYER if sources.cathode.given else FAR
        self._fair = layouts.BOUND if model.shape else layouts.FAIR
        self._accepted: Any = self._fair
        self._set_aside: set[int] = set()
        self._groups: list[_Group] = []

    def _solved(self, nearness: int) -> list[_Group]:
        return [group for group in self._groups if nearness == WITH_LAYER or not group.shares.is_layer]

    def tables(self) -> list[Solution]:
        """Of the first group, and of the others that have particles."""
        first, *others = (group.tables for group in self._groups)
        return [first, *(own for own in others if self._device.download(cast(View, own.frame))[at.QUANTA])]

    def lay_out(self, nodes: Nodes, shares: list[Shares]) -> None:
        """Allocate all that solves need."""
        device, cathode = self._device, self._sources.cathode
        if not self._groups or nodes != self._poisson.nodes:
            self._groups = []
            self._poisson: Poisson = Poisson(device, nodes, bool(cathode.given))
            self._deposit = Deposit(self._columns, nodes, self._poisson.quanta)
        shares = shares + [OF_LAYER] * cathode.given
        self._groups = [group._replace(shares=own) for group, own in zip(self._groups, shares, strict=False)]
        for own in shares[len(self._groups) :]:
            arrays = [device.new((*nodes, NODE), np.float64) for _ in range(1 + cathode.given)]
            tables = Solution(view(device.zeros(at.SIZE, np.float64)), nodes, cathode, *arrays)
            self._groups.append(_Group(own, device.new((1, moments.WIDTH), np.float64), tables))

    def solve(self) -> None:
        for launch in self.prepare_solve(self.nearest):
            launch()

    def noted(self) -> list[Any]:
        """Wait for the solves so far."""
        return self._device.download(self.notes).tolist()

    def prepare_solve(self, nearness: int) -> list[Launch]:
        """For settings of up to this nearness. On a GPU the launches allocate nothing and do not wait."""
        columns, sources = self._columns, self._sources
        launches: list[Launch] = []
        if nearness == WITH_LAYER:
            sums = self._device.new((1, layer.WIDTH), np.float64)
            launches += self._prepare_reduction(
                layer.heights(columns.real), columns.n, sources._replace(shares=self._groups[0].shares), sums
            )
            launches.append(
                self._device.prepare(layer.SET_LAYER, 1, layer.SetLayer(sums, sources.block, self.notes))
            )
        for group in self._solved(nearness):
            launches += self._prepare_group(group, nearness != FAR)
        return launches

    def _prepare_group(self, group: _Group, has_image_grid: bool) -> list[Launch]:
        device, real, n = self._device, self._columns.real, self._columns.n
        sources, tables = self._sources._replace(shares=group.shares), group.tables
        frame: Any = tables.frame
        orient = rest_frame.ChooseFrame(
            group.sums,
            sources.cathode,
            self._model.is_coasting,
            self._model.current,
            sources.block,
            frame,
            self.notes,
        )
        powers = device.new((1, laying.WIDTH), np.float64)
        lay = laying.LayGrid(
            powers, tables.nodes, sources.cathode, self._model.is_coasting, sources.block, frame, self.notes
        )
        deposit = self._deposit.prepare(sources, frame)
        if self._comm is not None:
            deposit.append(functools.partial(sum_over_ranks, device, self._poisson.quanta, self._comm))
        filled: Any = [tables.own, tables.mirrored][: 1 + has_image_grid]
        return [
            *self._prepare_reduction(moments.moments(real), n, sources, group.sums),
            device.prepare(rest_frame.CHOOSE_FRAME, 1, orient),
            *self._prepare_reduction(laying.edges(real), n, laying.InFrame(sources, frame), powers),
            device.prepare(laying.LAY_GRID, 1, lay),
            *self._poisson.prepare(deposit, frame, filled),
            device.prepare(gather(real), n, Gather(sources, tables, group is self._groups[0], self.push)),
        ]

    def prepare_notes(self, nearness: int) -> list[Launch]:
        """The launches that note how well the latest solve serves its block."""
        columns, device = self._columns, self._device
        sample, taken = sample_of(in_use(columns.n)), as_length(minimum(in_use(columns.n), pace.SAMPLE))
        sums = device.new((1, pace.WIDTH), np.float64)
        launches: list[Launch] = []
        groups = self._solved(nearness)
        for group in groups:
            sources, frame = self._sources._replace(shares=group.shares), group.tables.frame
            is_first, is_last = group is groups[0], group is groups[-1]
            args = pace.Pace(
                sources,
                sample,
                columns.momentum,
                self.push,
                self.former_push,
                is_last,
                frame,
                group.sums,
                self.notes,
            )
            note = pace.Note(
                sums,
                is_first,
                is_last,
                self._model.is_coasting,
                sources.cathode,
                sources.block,
                frame,
                self.notes,
            )
            launches += self._prepare_reduction(pace.pace(columns.real), taken, args, sums)
            launches.append(device.prepare(pace.NOTE, 1, note))
        return launches

    def _prepare_reduction(self, reduction: Reduction, n: int, args: Record, state: View) -> list[Launch]:
        """Over the particles of all ranks."""
        launch = self._device.prepare_reduction(reduction, n, args, state)
        merge = functools.partial(_merge_ranks, self._columns, reduction, state, self._comm)
        return [launch] if self._comm is None else [launch, merge]

    def note_as_checked(self, chosen: Mask) -> None:
        forget = notes.Forget(self.notes, notes.CHANGE_UNCHECKED)
        self._device.foreach(notes.FORGET, as_length(where(chosen, 1, 0)), forget)

    def improve(self, due: Mask, nearness: int, *efforts: direct_sum.Effort) -> Mask:
        """Check the latest solve in the settings that are `due`, and tell which have got a new layout.

        Each effort is made where the one before has cast doubt.
        """
        self.note_as_checked(due)
        failing = due
        for effort in efforts:
            failing = self._check(failing, nearness, effort).error > self._accepted
            if not in_any(failing):
                return False
        settings = self._device.settings
        job = self._columns, self._sources, self._model, self._comm, effort
        found = call_where(failing, _search if settings <= 1 else _search_or_none, *job)
        each = [Layout(self._poisson.nodes, grouping.packed(None, False), 0.0)] * max(1, settings)
        searched = np.flatnonzero(np.broadcast_to(values_of(failing), len(each))).tolist()
        for setting, own in zip(searched, found, strict=True):
            if settings > 1 and (own is None or own.nodes != self._poisson.nodes):
                self._set_aside.add(setting)
                each[setting] = each[setting]._replace(error=math.inf)
            else:
                each[setting] = own
        layout = stacked(each, "a layout") if settings else each[0]
        bound = layouts.BOUND_WITH_SHAPE if self._model.shape else layouts.BOUND
        accepted = where(layout.error < math.inf, np.clip(_WORSE * layout.error, self._fair, bound), math.inf)
        self._accepted = where(failing, accepted, self._accepted)
        self._adopt(layout._replace(nodes=common(layout.nodes)), failing)
        return failing

    def require_none_set_aside(self) -> None:
        """At a run's end. A scan takes each setting again by itself that needed other grids, or failed.

        To part at once would start all the others again each time.
        """
        if self._set_aside:
            scanning.require_alike([k if k in self._set_aside else -1 for k in range(self._device.settings)])

    def _check(self, due: Mask, nearness: int, effort: direct_sum.Effort) -> direct_sum.Check:
        groups: Any = [
            (self._sources._replace(shares=own.shares), own.tables.frame) for own in self._solved(nearness)
        ]
        return direct_sum.check(
            self._columns, groups, self.push, self._model.is_coasting, self._comm, due, effort
        )

    def _adopt(self, layout: Layout, chosen: Mask) -> None:
        """The settings that are not `chosen` keep their shares."""
        columns, device = self._columns, self._device
        count = int(highest(grouping.groups_in(layout.table)))
        arrays: list[Any] = [group.shares.values for group in self._groups if group.shares.given]
        if not in_any(where(chosen, False, True)):
            arrays = arrays[:count] if count > 1 else []
        while count > 1 and len(arrays) < count:
            arrays.append(device.new(columns.n, np.float64))
            device.copy(arrays[-1], view(np.array(float(len(arrays) == 1))))
        table = device.holding_copy(view(layout.table), np.float64)
        scratch = device.new(columns.n, np.float64), device.new(columns.n, np.float64)
        n = as_length(where(chosen, in_use(columns.n), 0))
        for number, shares in enumerate(arrays):
            device.foreach(
                grouping.sharing(columns.real),
                n,
                grouping.Share(self._sources, table, number, *scratch, shares),
            )
        self.lay_out(layout.nodes, [Shares(True, shares) for shares in arrays] or [WHOLE])

    def trial(self, effort: direct_sum.Effort, layout: Layout) -> tuple[float, Floats]:
        collective.together(self._comm, lambda: self._adopt(layout, True))
        self.solve()
        error, rows = self._check(True, self.nearest, effort)
        return error, self._device.download(rows)


def first_shape(columns: Columns, model: Model, comm: Any) -> Nodes:
    count = in_use(columns.n) if comm is None else sum(comm.allgather(columns.n))
    return model.shape or common(in_turn(layouts.usual_shape, count, model.is_coasting))


def _search(columns: Columns, sources: Sources, model: Model, comm: Any, effort: direct_sum.Effort) -> Layout:
    solver = collective.together(comm, lambda: Solver(columns, sources, model, comm))
    return layouts.best_layout(
        functools.partial(solver.trial, effort), first_shape(columns, model, comm), model.shape is not None
    )


def _search_or_none(*job: Any) -> Layout | None:
    with contextlib.suppress(AccuracyError):
        return _search(*job)
    return None


def _merge_ranks(columns: Columns, reduction: Reduction, state: View, comm: Any) -> None:
    total, *others = collective.from_all(comm, lambda: columns.device.download(state).copy())
    for other in others:
        reduction.merge(total[0], other[0])
    columns.device.copy(state, view(total))
