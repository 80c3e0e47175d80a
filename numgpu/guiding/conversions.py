"""The kernels that read a field once for each guiding centre, to make it, check it or turn it back."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu.fields.base import Field
from numgpu.fields.extents import Timing, require_known
from numgpu.fields.sampler import Sampler
from numgpu.guiding.columns import NO_B, CentreColumns, centre_columns, gyration_columns, gyration_of
from numgpu.numbers.by_setting import Mask
from numgpu.numbers.parameters import in_turn
from numgpu.numbers.roles import plain
from numgpu.ops.transfer import to_numpy
from numgpu.particles.columns import Columns, TimeOffsets, charge_and_mass, time_offset
from numgpu.physics.gyration import boosted, electric_drift, gyroradius, momentum_at_phase
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import is_non_finite
from numgpu.physics.primitives import C, add, cross, dot, scale, sqrt, subtract
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.arrays import View, view
from numgpu.runtime.device import Device
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, i1, signature_of
from numgpu.runtime.scan_device import device_for
from numgpu.runtime.user_code import faults
from numgpu.runtime.user_code.program import blaming, sites_of

_MOST_ITERATIONS = 48
_OTHER_FIELD = 0.01
"""A relative change of |B| that no step's error explains."""


class Conversion(NamedTuple):
    """`operands` are three arrays whose meaning is the kernel's own. A kernel sets `alarm` to 1 to report."""

    centres: CentreColumns
    operands: Vectors
    field: Annotated[Any, "field"]
    time: f8
    offsets: TimeOffsets
    status: Pointer[i1]
    stop_time: Pointer[f8]
    alarm: Pointer[i1]


Body = Callable[..., None]


def convert(make_body: Callable[[Body], Body], columns: Columns, field: Field, *operands: View) -> Mask:
    """Run one of this module's kernels on guiding centres. Returns whether it set the alarm."""
    device = device_for(columns.device, field)
    time = columns.time.get()
    if math.isfinite(field._timing().end - field._timing().start):
        offsets = to_numpy(columns["time_offset"].owner) if columns.time_offsets.given else np.zeros(1)
        in_turn(_require_known, field._timing(), time, offsets)
    sampler, parameters = field._sampling(device.shared, plain("f8"))
    kernel = bound_kernel(make_body, sampler, device)
    alarm = view(device.zeros(1, np.int8))
    args = Conversion(
        centre_columns(columns),
        Vectors(*operands, *[None] * (3 - len(operands))),
        parameters,
        time,
        columns.time_offsets,
        columns["status"],
        columns["stop_time"],
        alarm,
    )
    with faults.watching(device, sites_of(sampler.users)):
        device.foreach(kernel, columns.n, args)
    return device.download(alarm)[0] != 0


def _require_known(timing: Timing, time: float, offsets: Any) -> None:
    offsets = offsets if len(offsets) else [0.0]
    require_known(timing, time + np.min(offsets), time + np.max(offsets), "a guiding centre")


def bound_kernel(make_body: Callable[[Body], Body], sampler: Sampler, device: Device) -> Loop:
    kernel = conversion_kernel(make_body, sampler)
    with blaming(sampler.users):
        device.bind(kernel)
    return kernel


@functools.cache
def conversion_kernel(make_body: Callable[[Body], Body], sampler: Sampler) -> Loop:
    sample = sampler.sample
    empty_cache = sampler.empty_cache

    @jitable
    def field_at(x: Any, i: int, args: Conversion) -> Any:
        """E and B at the centre's own time."""
        has_stopped = args.status[i] != 0 and not math.isnan(args.stop_time[i])
        t = args.stop_time[i] if has_stopped else args.time + time_offset(args.offsets, i)
        E, B, _ = sample(x, t, args.field, empty_cache())
        return E, B

    return Loop(
        f"{make_body.__name__}_{sampler.name}",
        signature_of(Conversion, real="f8", field=sampler.signature),
        make_body(field_at),
        threads=128,
        grain=1 << 10,
        may_raise=bool(sites_of(sampler.users)),
    )


def centres_from_energy(field_at: Callable[..., Any]) -> Body:
    """The operands are the kinetic energy and the pitch."""

    @jitable
    def body(i: int, args: Conversion) -> None:
        _, mass = charge_and_mass(args.centres.species, i)
        kinetic = args.operands.x[i] / (mass * C * C)
        pitch = args.operands.y[i]
        u_squared = kinetic * (kinetic + 2.0)
        across_squared = u_squared * (1.0 - pitch) * (1.0 + pitch)
        _, B = field_at(load(args.centres.position, i), i, args)
        gyration = gyration_columns(pitch * sqrt(u_squared), across_squared, sqrt(dot(B, B)), mass)
        store(args.centres.gyration, i, gyration)

    return body


def centres_from_particles(field_at: Callable[..., Any]) -> Body:
    """The operands are the momentum, and the centres hold the particles' positions at first.

    The gyroradius is that in the field at the centre, found by iteration, so `particles_from_centres` is the
    exact inverse. Where that does not settle, the particle has no guiding centre.
    """

    @jitable
    def body(i: int, args: Conversion) -> None:
        charge, mass = charge_and_mass(args.centres.species, i)
        x = load(args.centres.position, i)
        u = load(args.operands, i)
        gyration = gyration_columns(0.0, dot(u, u), 0.0, mass)
        offset = (0.0, 0.0, 0.0)
        for _ in range(_MOST_ITERATIONS):
            E, B = field_at(subtract(x, offset), i, args)
            drifting = boosted(u, scale(-1.0, electric_drift(E, B)))
            radius = gyroradius(drifting, B, mass * C / charge)
            change = subtract(radius, offset)
            if is_non_finite(radius, u):
                break
            if dot(change, change) <= 1e-20 * dot(radius, radius) + 1e-30 * dot(x, x):
                strength = sqrt(dot(B, B))
                b = scale(1.0 / strength, B)
                across = cross(b, drifting)
                gyration = gyration_columns(dot(drifting, b), dot(across, across), strength, mass)
                store(args.centres.position, i, subtract(x, radius))
                break
            offset = radius
        store(args.centres.gyration, i, gyration)

    return body


def particles_from_centres(field_at: Callable[..., Any]) -> Body:
    """In place, on a copy whose gyration becomes the momentum. The operand is the gyrophase.

    The alarm means that a finite centre has no particle.
    """

    @jitable
    def body(i: int, args: Conversion) -> None:
        centre = load(args.centres.position, i)
        columns = load(args.centres.gyration, i)
        gyration = gyration_of(args.centres, i)
        E, B = field_at(centre, i, args)
        strength = sqrt(dot(B, B))
        across = sqrt(gyration.moment * strength)
        drifting = momentum_at_phase(columns[0], across, args.operands.x[i], scale(1.0 / strength, B))
        x = add(centre, gyroradius(drifting, B, gyration.rigidity))
        u = boosted(drifting, electric_drift(E, B))
        if (is_non_finite(x, u) or columns[2] == NO_B) and not is_non_finite(centre, columns):
            args.alarm[0] = 1
        store(args.centres.position, i, x)
        store(args.centres.gyration, i, u)

    return body


def compare_strength(field_at: Callable[..., Any]) -> Body:
    """The alarm means that a moving centre's B is not this field's."""

    @jitable
    def body(i: int, args: Conversion) -> None:
        known = args.centres.gyration.z[i]
        if args.status[i] == 0 and known != NO_B:
            _, B = field_at(load(args.centres.position, i), i, args)
            if abs(sqrt(dot(B, B)) - known) > _OTHER_FIELD * known:
                args.alarm[0] = 1

    return body
