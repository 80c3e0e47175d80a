"""Biot-Savart's sum over straight wires. Any number of coils join into one table of them.

A long table is cut into TEAM strands, whose sums are added in order. One thread can take all strands, or each
member of a team one, and the bits are the same.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu.fields.sampler import Sampled, Sampler
from numgpu.numbers.by_setting import common, each_setting
from numgpu.numbers.parameters import Floats, Number
from numgpu.numbers.roles import Numbers, widened
from numgpu.physics.biot_savart import segment_field
from numgpu.physics.jitable import jitable
from numgpu.physics.local_field import NOTHING, LocalField, add_fields, constant_field
from numgpu.physics.primitives import Real, Vec
from numgpu.runtime.arrays import view
from numgpu.runtime.device import Device, Record
from numgpu.runtime.records import Pointer, f8, i4, i8, scalar_type, signature_of
from numgpu.runtime.scan_device import device_for
from numgpu.runtime.tables import read_row, upload_rows
from numgpu.runtime.teams import TEAM, from_member, is_in_team, member

FEWEST_TO_SHARE = 2 * TEAM
_NO_WIRE = -1


class Wire(NamedTuple):
    """A current along `points`, of shape (n, 3). `strength` is μ₀I/4π."""

    points: np.ndarray[Any, Any]
    strength: Number


class Corner(NamedTuple):
    """A point, and the number of the wire that leads to it from the strand's previous corner, if any does."""

    point: tuple[f8, f8, f8]
    wire: i8


class Wires(NamedTuple):
    """`corners` has the shape (length, strands), so that a team reads neighbouring rows."""

    corners: Pointer[Corner]
    length: i4
    strands: i4
    strengths: Pointer[tuple[Annotated[Any, "strength"]]]


def joined(wires: Sequence[Wire], device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
    """The sum of wires."""
    corners = _corners([wire.points for wire in wires])
    length, strands, _ = common(corners.shape)
    strengths = upload_rows(device, (widened(numbers.parameter),), [(wire.strength,) for wire in wires])
    on_device = device_for(device, corners).holding_copy(view(corners), np.int64)
    return wire_sampler(numbers, strands > 1), Wires(on_device, length, strands, strengths)


@each_setting
def _corners(paths: list[Floats]) -> Floats:
    points = np.concatenate(paths)
    leading = np.concatenate([[_NO_WIRE] + [k] * (len(path) - 1) for k, path in enumerate(paths)])
    strands = TEAM if len(points) > FEWEST_TO_SHARE else 1
    each = -(-(len(points) - 1) // strands)
    places = np.arange(each + 1)[:, None] + each * np.arange(strands)
    corners = np.empty((*places.shape, 4), np.int64)
    corners[..., :3] = points.take(places, axis=0, mode="clip").view(np.int64)
    corners[..., 3] = np.where(places < len(points), leading.take(places, mode="clip"), _NO_WIRE)
    return corners


def _biot_savart(of_member: Callable[..., LocalField], is_shared: bool) -> Callable[..., LocalField]:
    """`of_member(field, number)` fetches what is wanted of another member's sum."""

    @jitable
    def field_at(x: Vec, wires: Wires) -> LocalField:
        takes_one = is_shared and is_in_team()
        first = np.int64(member()) if takes_one else 0
        total = constant_field(NOTHING, NOTHING)
        for strand in range(first, first + 1 if takes_one else np.int64(wires.strands)):
            own = constant_field(NOTHING, NOTHING)
            start = read_row(wires.corners, strand).point
            for k in range(1, wires.length):
                corner = read_row(wires.corners, k * wires.strands + strand)
                if corner.wire != _NO_WIRE:
                    strength = read_row(wires.strengths, corner.wire)[0]
                    own = add_fields(own, segment_field(x, start, corner.point, strength))
                start = corner.point
            total = add_fields(total, own)
        if not takes_one:
            return total
        of_all = constant_field(NOTHING, NOTHING)
        for number in range(TEAM):
            of_all = add_fields(of_all, of_member(total, number))
        return of_all

    return field_at


@jitable
def _vector_of(vector: Vec, number: int) -> Vec:
    return from_member(vector[0], number), from_member(vector[1], number), from_member(vector[2], number)


@jitable
def _B_of(field: LocalField, number: int) -> LocalField:
    return constant_field(NOTHING, _vector_of(field.B, number))


@jitable
def _gradient_of(field: LocalField, number: int) -> LocalField:
    by_x, by_y = _vector_of(field.dB_dx, number), _vector_of(field.dB_dy, number)
    return LocalField(
        NOTHING, _vector_of(field.B, number), by_x, by_y, _vector_of(field.dB_dz, number), NOTHING
    )


@functools.cache
def wire_sampler(numbers: Numbers, is_long: bool) -> Sampler:
    """The sum is taken in float64, since far from a coil its terms cancel. A team shares no slopes."""
    cast = scalar_type(numbers.state)
    wide = scalar_type(widened(numbers.state))
    zero = (scalar_type(numbers.geometry)(0),) * 3
    is_shared = is_long and widened(numbers.state) == "f8"
    field_at = _biot_savart(_B_of if is_shared else jitable(lambda field, number: field), is_shared)
    with_gradient = _biot_savart(_gradient_of, is_shared)
    gradient = jitable(lambda x, t, spacing, wires, cache: (with_gradient(x, wires), cache))

    @jitable
    def sample(x: Vec, t: Real, wires: Wires, cache: Any) -> Sampled:
        B = field_at((wide(x[0]), wide(x[1]), wide(x[2])), wires).B
        return zero, (cast(B[0]), cast(B[1]), cast(B[2])), cache

    signature = signature_of(Wires, strength=widened(numbers.parameter))
    return Sampler(
        "coils" if is_long else "coil", signature, sample, costly=is_shared, differentiate=lambda: gradient
    )
