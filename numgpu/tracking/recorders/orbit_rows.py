"""Record the orbits of chosen particles."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from numgpu import checks
from numgpu.errors import OutOfMemoryError
from numgpu.numbers.by_setting import call_where, common
from numgpu.numbers.parameters import in_turn
from numgpu.numbers.projection import in_setting, settings_in
from numgpu.ops import select, transfer
from numgpu.particles import Ensemble, any_columns_of
from numgpu.particles.columns import Columns
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import store_all
from numgpu.runtime.arrays import view
from numgpu.runtime.cpu.device import CPU
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, flag, i8, real, signature_of

NDArray = np.ndarray[Any, Any]


class OrbitRows(NamedTuple):
    """`values` has the shape (quantities, rows, columns), with a column for each of the sorted `ids`."""

    values: Pointer[real]
    rows: i8
    columns: i8
    ids: Pointer[i8]


NO_ROWS = OrbitRows(None, 0, 0, None)


@jitable
def column_of(orbits: OrbitRows, ids: Pointer[int], i: int) -> int:
    """Where particle i is recorded, or −1."""
    if orbits.columns == 0:
        return -1
    low = 0
    high = orbits.columns
    while low < high:
        middle = (low + high) >> 1
        if orbits.ids[middle] < ids[i]:
            low = middle + 1
        else:
            high = middle
    return low if low < orbits.columns and orbits.ids[low] == ids[i] else -1


@jitable
def write_row(orbits: OrbitRows, row: int, column: int, values: tuple[Any, ...]) -> None:
    store_all(orbits.values, row * orbits.columns + column, orbits.rows * orbits.columns, values)


_MISSING, _REPEATED = 0, -1


class FindIds(NamedTuple):
    """First a particle with each id leaves its index plus 1. Then, `checking`, any other finds it taken."""

    orbits: OrbitRows
    ids: Pointer[i8]
    found: Pointer[i8]
    checking: flag


@jitable
def _mark_found(i: int, args: FindIds) -> None:
    column = column_of(args.orbits, args.ids, i)
    if column >= 0:
        if not args.checking:
            args.found[column] = i + 1
        elif args.found[column] != i + 1:
            args.found[column] = _REPEATED


FIND_IDS = Loop("find_ids", signature_of(FindIds, real="f8"), _mark_found)


class OrbitRecorder:
    """The buffer on the particles' device that a run fills, allocated before the first step."""

    def __init__(self, p: Ensemble, record: Any, rows: int) -> None:
        self.ids = _ids(record)
        self.arguments = NO_ROWS
        self._indices = self.ids
        self._p = p
        columns = any_columns_of(p)
        if not len(self.ids):
            return
        device = columns.device
        wanted, self._columns = np.unique(self.ids, return_inverse=True)
        try:
            CPU.empty(
                (len(p._STATE), rows, len(self.ids)), columns.dtype
            )  # the result must fit on the host as well
            buffer = device.new((len(p._STATE), rows, len(wanted)), columns.dtype)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"the orbits of {len(self.ids):,} particles at {rows:,} times do not fit: record fewer, "
                f"or raise `every` ({error})"
            ) from None
        self.arguments = OrbitRows(buffer, rows, len(wanted), transfer.copy_to(device.shared, view(wanted)))
        self._indices = _indices_of(columns, self.arguments, wanted)[self._columns]

    def download(self, rows: int) -> dict[str, NDArray]:
        """The rows of each quantity by its name, with their columns in the order that was asked for."""
        p = self._p
        columns = any_columns_of(p)
        extra = columns.extra
        if not len(self.ids):
            return {name: np.empty((rows, 0), columns[name].dtype) for name in (*p._STATE, *extra)}
        recorded = transfer.to_numpy(self.arguments.values)[:, :rows]
        in_order = np.array_equal(self._columns, np.arange(len(self.ids)))
        named = dict(zip(p._STATE, recorded if in_order else recorded[:, :, self._columns], strict=True))
        for name in extra:  # no step changes them
            values = select.take(columns[name], transfer.copy_to(columns.device, view(self._indices)))
            named[name] = np.tile(transfer.to_numpy(values), (rows, 1))
        return named

    def masses(self) -> Any:
        """The recorded particles' masses in kg, or the one mass of them all."""
        mass = self._p.species.mass
        return in_turn(np.take, mass, self._indices) if np.ndim(mass) else mass


def _indices_of(columns: Columns, orbits: OrbitRows, wanted: NDArray) -> NDArray:
    device = columns.device
    marks = view(device.zeros(len(wanted), np.int64))
    for checking in (False, True):
        device.foreach(FIND_IDS, columns.n, FindIds(orbits, columns["id"], marks, checking))
    found = transfer.to_numpy(marks)
    call_where((found <= 0).any(), _refuse_ids, wanted, found)
    return found - 1


def _refuse_ids(wanted: NDArray, found: NDArray) -> None:
    if len(missing := wanted[found == _MISSING]):
        raise ValueError(
            f"record names {len(missing)} id(s) that no particle has, the first being {missing[0]}"
        )
    if len(repeated := wanted[found == _REPEATED]):
        raise ValueError(
            f"record names {len(repeated)} id(s) that several particles have, the first being {repeated[0]}: "
            "give each its own, as with p.id = range(len(p))"
        )


def _ids(record: Any) -> NDArray:
    if record is None:
        return np.empty(0, np.int64)
    ids = np.atleast_1d(transfer.to_numpy(record))
    if settings_in(ids):
        common(in_turn(lambda own: own.tobytes(), ids))
        ids = in_setting(ids, 0)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise TypeError(
            f"record takes particle ids, such as range(10) or p[mask].id, not {checks.describe(record)}"
        )
    return ids.astype(np.int64)
