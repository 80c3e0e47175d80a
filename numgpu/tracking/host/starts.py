"""Particles that start on a field's face or on a stop, or on both sides of a face.

A point on a face is on the side whose field `at` gives. The kick of an edge lies just inside its field, so a
particle that flies in from the face gets it. One at rest there was born in the field and must not, so it is
moved past the kick here, by a few roundings.
"""

from __future__ import annotations

import contextlib
import functools
import math
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy.constants import c, e

from numgpu.errors import AccuracyError
from numgpu.fields.base import Field
from numgpu.fields.entrances import JUST_INSIDE
from numgpu.grid import Floats
from numgpu.numbers import scanning
from numgpu.numbers.by_setting import (
    Mask,
    highest,
    in_any,
    is_nonzero,
    lowest,
    table_of,
    where,
)
from numgpu.numbers.parameters import Number, in_turn, values_of
from numgpu.numbers.projection import in_setting, settings_in
from numgpu.ops.transfer import to_numpy
from numgpu.particles import Particles, columns_of
from numgpu.particles.columns import PHASE_SPACE, UNBORN, Columns
from numgpu.reductions import standard
from numgpu.runtime.arrays import view
from numgpu.surfaces.face_table import inset_of_kicks
from numgpu.surfaces.faces import Face, is_present
from numgpu.surfaces.stops import Plane, Stop

AT_REST = 50 * e
"""The kinetic energy below which a particle counts as at rest, as those that a cathode emits do."""
_MOST_TURN = 3e-2
"""The missed kick of an edge over the beam's spread of momentum. It adds 0.1% to the emittance."""
_MOST_BEND = 3e-3
"""The same for a missed length of transverse field, which changes the beam's size in the first order."""
_LEAST_SPREAD = 1e-7
"""In rad, for a beam that has none."""
_MOST_PROBED = 2000
_ROUNDINGS = 16
_TINY = 1e-30
_SOON = 1e-14
"""In s. The force on a particle at rest is read so long after its start, when a wave may have a node."""

_first_starts: weakref.WeakKeyDictionary[Columns, float] = weakref.WeakKeyDictionary()
"""When each set's first run began. At any other time it is being tracked on."""


@np.errstate(all="ignore")  # the run reports particles that are not finite
def settle(p: Particles, field: Field, faces: tuple[Face, ...]) -> None:
    """Refuse a new beam that lies across the edge of a magnet, and put particles at rest on their side."""
    columns = columns_of(p)
    if not faces or not columns.n:
        return
    time = p.time
    is_first = _first_starts.get(columns, time) == time
    if in_any(is_first):
        is_new = _is_new(p)
        planes = [face for face in faces if not face.is_round and (in_any(is_new) or _kicks(face))]
        inset = inset_of_kicks(faces, float(np.finfo(columns.dtype).eps))
        is_touched, is_beside = _meetings(columns, tuple(planes), inset)
        near = np.flatnonzero(is_touched.any(axis=1)).tolist()
        touched = [_as_met(planes[k]) for k in near if is_beside[k].any() or _kicks(planes[k])]
        if touched:
            _from_start(_settle, p, field, touched, inset, is_new, is_first)
        _first_starts.setdefault(columns, time)


def _settle(
    p: Particles, field: Field, faces: list[Face], inset: float, is_new: bool, is_first: bool
) -> None:
    start = _Start(p, field, inset, is_new)
    faces = list(filter(is_present, faces)) if is_first else []
    if is_new:
        for face in dict.fromkeys(Face(*face[:2]) for face in faces):
            start.refuse_across(face)
    for face in faces:
        if face.solenoid and face.is_inside:
            start.move_off(face)


@np.errstate(all="ignore")
def stops_behind(p: Particles, field: Field, stops: tuple[Stop, ...], dt: float) -> tuple[Stop, ...]:
    """The stops, with each Plane from which particles start put a few roundings behind them."""
    columns = columns_of(p)
    planes = {k: stop for k, stop in enumerate(stops) if isinstance(stop, Plane)}
    may_start = columns.has_births or columns.has_offsets or p.time == 0
    if not (in_any(may_start) and columns.n and planes):
        return stops
    inset = inset_of_kicks(field._faces(), float(np.finfo(columns.dtype).eps))
    faces = tuple(Face(stop.point, stop.normal) for stop in planes.values())
    is_touched, _ = _meetings(columns, faces, inset)
    touched = {k: stop for (k, stop), row in zip(planes.items(), is_touched, strict=True) if row.any()}
    moved = _from_start(_behind, p, field, touched, dt, inset, _is_new(p), may_start) if touched else {}
    return tuple(moved.get(k, stop) for k, stop in enumerate(stops))


def _behind(
    p: Particles,
    field: Field,
    stops: dict[int, Plane],
    dt: float,
    inset: float,
    is_new: bool,
    may_start: bool,
) -> dict[int, Plane]:
    start = _Start(p, field, inset, is_new)
    return {k: start.behind(stop, dt) if may_start else stop for k, stop in stops.items()}


class _FieldVariesError(Exception):
    pass


class _VariedField:
    def at(self, *_: Any) -> NoReturn:
        raise _FieldVariesError


def _from_start(function: Callable[..., Any], p: Particles, field: Field, *more: Any) -> Any:
    """Call a function for each setting, or for the first alone if all start alike, as in most guns."""
    columns = columns_of(p)
    if columns.device.settings and not settings_in(more) and _are_alike(columns):
        with contextlib.suppress(_FieldVariesError), scanning.within(None):
            result = function(in_setting(p, 0), _VariedField() if settings_in(field) else field, *more)
            for axis in "xyz":
                column = columns[axis]
                columns.device.copy(
                    column, columns.device.shared.holding_copy(in_setting(column, 0), column.dtype)
                )
            return result
    return in_turn(function, p, field, *more)


def _are_alike(columns: Columns) -> bool:
    """Whether a scan's settings have the same particles."""
    if type(columns.n) is not int or settings_in((columns.time.get(), columns.held_species)):
        return False
    names = {*PHASE_SPACE, "status", "birth_time", "time_offset"} & columns.arrays.keys()
    return not any(
        standard.max(whole != whole[0]) for whole in (columns[name].owner.values for name in names)
    )


def _kicks(face: Face) -> bool:
    return in_any(is_nonzero(face.solenoid))


def _as_met(face: Face) -> Face:
    """With no more than a start needs of it, so that it varies in fewer scans."""
    kicks = where(is_nonzero(face.solenoid), 1.0, 0.0)
    low = where(np.isnan(table_of(face.low)).any(axis=0), math.nan, 0.0)
    return Face(face.point, face.direction, (low, low, low), solenoid=kicks, is_inside=face.is_inside)


def _is_new(p: Particles) -> Mask:
    if (times := p.birth_time) is None:
        return p.time == 0
    return where(p.time <= _extremes(times)[0], True, False)


def _extremes(column: Any) -> tuple[Number, Number]:
    """A setting that has no particles has NaN."""
    if getattr(column, "counts", None) is None or column.counts.all():
        return standard.min(column), standard.max(column)
    return in_turn(lambda own: _extremes(own) if len(own) else (math.nan, math.nan), column)


def _meetings(columns: Columns, planes: tuple[Face, ...], inset: Number) -> tuple[Floats, Floats]:
    """Whether the box round the particles touches a plane, and whether any of it is off that plane.

    Both have a row for each plane, and one column or one for each setting. All are touched if a position is
    not finite.
    """
    points, normals = _as_arrays(planes)
    corners = np.zeros((2, 1, 3, 1))
    for axis in np.flatnonzero(normals.any(axis=(0, 2))):
        column = columns["xyz"[axis]].owner
        if getattr(column, "counts", None) is None:  # one box for all settings is quicker to find
            column = values_of(column)
        least, greatest = _extremes(column)
        corners[:, 0, axis, 0] = lowest(least), highest(greatest)
    heights = (corners - points) * normals
    low, high = heights.min(axis=0).sum(axis=1), heights.max(axis=0).sum(axis=1)
    rounding = _ROUNDINGS * np.finfo(columns.dtype).eps * (np.abs(corners).max() + np.abs(points).sum(axis=1))
    slack = highest(inset) + rounding
    is_lost = not np.isfinite(corners).all()
    return is_lost | ((low <= slack) & (high >= -slack)), is_lost | (low != 0) | (high != 0)


@functools.lru_cache(maxsize=4)
def _as_arrays(planes: tuple[Face, ...]) -> Floats:
    """The points and the normals, by plane, axis and setting. The next run through a line has them ready."""
    table = table_of([part for face in planes for part in (*face.point, *face.direction)])
    return table.reshape(len(planes), 2, 3, table.shape[1]).swapaxes(0, 1)


class _Start:
    """Particles whose range touches a face. They come to the host, in a scan one setting at a time."""

    def __init__(self, p: Particles, field: Field, inset: float, is_new: bool) -> None:
        self._p = p
        self._columns = columns = columns_of(p)
        self._field = field
        self._epsilon = float(np.finfo(columns.dtype).eps)
        self._inset = inset
        self.is_new = is_new

    def refuse_across(self, face: Face) -> None:
        normal = np.array(face.direction)
        height, band = self._heights(face)
        flying = self._is_live & ~self._is_at_rest
        if not flying.any():
            return
        u = self._u[:, flying]
        mean = u.mean(axis=1)
        if not abs(mean @ normal) > math.sqrt(u.var(axis=1).sum()):  # no beam that passes the face
            return
        past = np.flatnonzero(flying & (np.sign(mean @ normal) * height > band))
        if not 0 < len(past) < flying.sum():
            return
        fewer = min(past, np.setdiff1d(np.flatnonzero(flying), past, assume_unique=True), key=len)
        probed = fewer[:: 1 + len(fewer) // _MOST_PROBED]
        foot = self._x[:, probed] - np.outer(normal, height[probed])
        step = np.outer(normal, np.maximum(band[probed], JUST_INSIDE))
        jump = self._B(foot + step) - self._B(foot - step)
        per_tesla = np.broadcast_to(self._p.species.charge / (self._p.species.mass * c), height.shape)[probed]
        arm = np.cross(normal, foot.T - face.point)
        turn = 0.5 * per_tesla * (normal @ jump) * np.linalg.norm(arm, axis=1)
        bend = per_tesla * height[probed] * np.linalg.norm(np.cross(normal, jump.T), axis=1)
        speed = np.linalg.norm(mean)
        spread = math.sqrt(np.cross(mean / speed, u.T).var(axis=0).sum()) + _LEAST_SPREAD * speed
        missed = np.mean((turn / _MOST_TURN) ** 2 + (bend / _MOST_BEND) ** 2) * len(fewer) / flying.sum()
        if missed > spread**2:
            place = ", ".join(f"{part + 0.0:.6g}" for part in face.point)
            raise AccuracyError(
                f"this new beam lies across the edge of a magnet at ({place}) m: {len(past):,} of its "
                f"{flying.sum():,} particles start past it, by up to {np.abs(height[past]).max():.3g} m, and "
                "would miss what it does to the others. Start the whole beam before the magnet, as with "
                "p.z -= distance, or shift the line. If it is meant to be there, as a beam that has been "
                "tracked there is, give it a p.time other than 0"
            )

    def move_off(self, face: Face) -> None:
        normal = np.array(face.direction)
        height, band = self._heights(face)
        is_on = np.abs(height) <= band if self.is_new else height == 0
        on = np.flatnonzero(is_on & self._is_live & self._is_at_rest)
        self._x[:, on] += np.outer(normal, 2 * band[on] + _TINY - height[on])
        for name, values, part in zip("xyz", self._x, normal, strict=True):
            if part and len(on):
                self._columns.device.copy(self._columns[name], view(values.astype(self._columns.dtype)))

    def behind(self, stop: Plane, dt: float) -> Plane:
        normal = np.array(stop.normal)
        height, band = self._heights(Face(stop.point, stop.normal))
        begins = self.is_new or self._columns.has_offsets or self._on_host("status")[0] == UNBORN
        on = np.flatnonzero((np.abs(height) <= band) & self._is_live & begins)
        sides = self._sides(on, normal, dt)
        if not sides:
            return stop
        if len(sides) == 1:
            margin = 4 * band[on].max() + 4 * _TINY
            return Plane(stop.point - sides.pop() * margin * normal, normal)
        if height[on].any() or np.count_nonzero(normal) > 1:
            raise AccuracyError(
                f"{len(on):,} particles start within rounding of the stop {stop!r} and leave it to both "
                "sides, so rounding would choose which of them it ends. Move it to the side that should "
                "end them, as by 1e-9 m, or use one on each side"
            )
        return stop

    def _sides(self, on: Any, normal: Floats, dt: float) -> set[float]:
        """To which these particles go, along the normal (1) and against it (−1)."""
        u = self._u[:, on]
        rise = np.sign(dt) * (normal @ u)
        is_level = np.abs(rise) <= _ROUNDINGS * self._epsilon * np.abs(u).sum(axis=0)
        if len(level := on[is_level]):
            t = np.full(len(level), self._p.time)
            if self._columns.has_births:
                t = np.maximum(t, self._on_host("birth_time")[0, level])
            if self._columns.has_offsets:
                t += self._on_host("time_offset")[0, level]
            x, y, z = self._x[:, level]
            E = np.nan_to_num(self._field.at(x, y, z, t + math.copysign(_SOON, dt))[0])
            rise[is_level] = np.broadcast_to(self._p.species.charge, self._columns.n)[level] * (normal @ E)
        return set(np.unique(np.sign(rise)).tolist()) - {0.0}

    def _heights(self, face: Face) -> tuple[Floats, Floats]:
        """Each particle's over the plane, and that within which it is on the plane."""
        normal = np.array(face.direction)
        rounding = _ROUNDINGS * self._epsilon * (np.abs(normal) @ np.abs(self._x))
        return normal @ self._x - normal @ face.point, np.maximum(self._inset, rounding)

    def _B(self, x: Floats) -> Floats:
        return np.nan_to_num(self._field.at(x[0], x[1], x[2], self._p.time)[1])

    def _on_host(self, *names: str) -> Floats:
        return np.array([to_numpy(self._columns[name].owner) for name in names], float)

    @functools.cached_property
    def _x(self) -> Floats:
        return self._on_host("x", "y", "z")

    @functools.cached_property
    def _u(self) -> Floats:
        return self._on_host("ux", "uy", "uz")

    @functools.cached_property
    def _is_live(self) -> Any:
        is_finite = np.isfinite(self._x).all(axis=0) & np.isfinite(self._u).all(axis=0)
        return is_finite & np.isin(self._on_host("status")[0], (0, UNBORN))

    @functools.cached_property
    def _is_at_rest(self) -> Any:
        return np.hypot.reduce(self._u) < np.sqrt(2 * AT_REST / (self._p.species.mass * c * c))
