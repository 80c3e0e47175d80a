"""What a tracking kernel is compiled for, and the arguments that it takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from numgpu.fields.resolution import Resolution
from numgpu.particles.columns import BirthTimes
from numgpu.physics.jitable import jitable
from numgpu.runtime.records import Pointer, flag, i1, i8, instant
from numgpu.surfaces.face_table import FaceTable
from numgpu.surfaces.first_met import NO_SURFACES, SurfaceTest
from numgpu.tracking.events.crossings import ScreenSlots
from numgpu.tracking.events.times import Times
from numgpu.tracking.integrators.integrator import Clock, Integrator
from numgpu.tracking.recorders.orbit_rows import OrbitRows
from numgpu.tracking.recorders.statistics import Snapshots


class Variant(NamedTuple):
    """The compile-time choices of a tracking kernel.

    Only one that `splits_steps` knows of faces, `switches`, screens, births and adaptive steps, and only one
    that `follows_time` of the run's `times`. With `outruns_a_map`, a step at the speed of light would be too
    long for the `resolution`. `process(state, constants, step, i, run)` gives particle i's state once that
    step is accepted. With space charge, the steps are taken `in_blocks`.
    """

    integrator: Integrator
    surfaces: SurfaceTest = NO_SURFACES
    splits_steps: bool = False
    follows_time: bool = False
    switches: SurfaceTest = NO_SURFACES
    outruns_a_map: bool = False
    process: Callable[..., Any] | None = None
    in_blocks: bool = False


class Tracking(NamedTuple):
    """What holds for a whole run. Rows are recorded `every` so many steps, which may be NEVER."""

    columns: Annotated[Any, "columns"]
    ids: Pointer[i8]
    status: Pointer[i1]
    stop_time: Pointer[instant]
    clock: Clock
    field: Annotated[Any, "field"]
    surfaces: Annotated[Any, "surfaces"]
    switches: Annotated[Any, "switches"]
    faces: FaceTable
    times: Times
    resolution: Resolution
    screens: Pointer[ScreenSlots]
    births: BirthTimes
    every: i8
    orbits: OrbitRows
    snapshots: Snapshots


class Span(NamedTuple):
    """The steps from `first` to `last`. `row` is the next to be recorded, at `first` or after it."""

    first: i8
    last: i8
    row: i8


class Order(NamedTuple):
    """Thread k takes the particle `indices[k]`, if they are `given`."""

    given: flag
    indices: Pointer[i8]


@jitable
def particle_of(order: Order, thread: int) -> int:
    return order.indices[thread] if order.given else thread


class TrackingLaunch(NamedTuple):
    run: Annotated[Any, "run"]
    span: Span
    order: Order
