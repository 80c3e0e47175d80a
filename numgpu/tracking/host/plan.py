"""Choose the kernel for a Tracker's particles, field and surfaces."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from numgpu.fields.base import stops_of
from numgpu.fields.resolution import ANY_STEP, resolution_of
from numgpu.fields.sampler import is_costly
from numgpu.fields.strides import has_unbounded_detail, strides_of
from numgpu.guiding import GuidingCentres
from numgpu.guiding.columns import centre_columns
from numgpu.guiding.conversions import compare_strength, conversion_kernel
from numgpu.guiding.limits import COUNT_LIMITS, FORGET_LIMITS
from numgpu.guiding.zones import zones_of
from numgpu.numbers.by_setting import in_any, lowest
from numgpu.numbers.roles import Numbers, plain
from numgpu.ops.select import FIND_TRUE
from numgpu.particles import any_columns_of
from numgpu.particles.arrivals import own_times_kernel
from numgpu.particles.births import OUT_OF_STEP
from numgpu.physics.primitives import C
from numgpu.runtime.device import Record
from numgpu.runtime.kernels import Kernel
from numgpu.runtime.user_code.program import blaming, sites_of
from numgpu.surfaces.face_table import tabulate_faces
from numgpu.surfaces.first_met import ARRIVED, LEFT_GRID, surface_test
from numgpu.surfaces.stops import Plane
from numgpu.tracking.events.times import times_of
from numgpu.tracking.host.approach import approach_kernel
from numgpu.tracking.host.census import CENSUS
from numgpu.tracking.host.ordering import MARK_NEEDED, ordering_kernels
from numgpu.tracking.host.own_field import own_field_kernels
from numgpu.tracking.integrators.chosen_steps import ChosenSteps, chosen_steps
from numgpu.tracking.integrators.drift_kick_drift import drift_kick_drift, orbit_columns
from numgpu.tracking.integrators.guiding_centre import TOLERANCE_ONCE_CUT, CentreSteps, guiding_centre
from numgpu.tracking.kernel.arguments import Variant
from numgpu.tracking.kernel.in_blocks import with_push
from numgpu.tracking.kernel.loop import tracking_kernel
from numgpu.tracking.recorders.screen_beams import LOCATE, MARK_FILLED
from numgpu.tracking.recorders.statistics import statistics_kernels

if TYPE_CHECKING:
    from numgpu.tracking.host.tracker import Tracker


_CHOSEN_STEP = 4096
"""What a step that a particle divides as it needs is taken to cost, in plain steps."""


class Plan:
    """The kernel, with the records of the particles, the field and the stops on the particles' device.

    One step may take as long as `cost` plain ones. No chosen step goes further than `longest` along an
    axis, in m.
    """

    state: Record
    resolution = ANY_STEP

    def __init__(
        self,
        options: Tracker,
        numbers: Numbers | None = None,
        longest: float = math.inf,
    ) -> None:
        self.options = options
        self.columns = columns = any_columns_of(options.p)
        self.numbers = numbers = numbers or plain(columns.real)
        device = columns.device.shared
        field = options.field
        sampler, self.field = field._sampling(device, numbers)
        if options.space_charge:
            sampler = with_push(sampler, numbers)
        if isinstance(options.p, GuidingCentres):
            integrator = guiding_centre(sampler, options.tolerance is not None)
            tolerance = TOLERANCE_ONCE_CUT if options.tolerance is None else options.tolerance
            self.state = CentreSteps(centre_columns(columns), tolerance, zones_of(field, device))
        elif options.tolerance is not None:
            integrator = chosen_steps(sampler, bool(options.radiation_reaction))
            faces = tabulate_faces(field._faces(), (), device, numbers)
            state = columns.position, columns.momentum, columns.species
            self.state = ChosenSteps(*state, options.tolerance, longest, strides_of(field, device), faces)
        else:
            integrator = drift_kick_drift(options.pusher, bool(options.radiation_reaction), sampler, numbers)
            self.resolution = resolution_of(field, device)
            self.state = orbit_columns(columns, options.dt, self.resolution.gradient)
        self.timing = field._timing()
        self.times = times_of(self.timing, options.dt, integrator.adaptive, device)
        is_divided = lowest(self.times.longest) < 1
        self.cost: float = _CHOSEN_STEP if integrator.adaptive else 1
        if options.space_charge or is_costly(sampler) or is_divided or not integrator.refract:
            self.cost = math.inf
        self.cell_grid = None if integrator.curved or columns.device.settings else field._cell_grid()
        self.faces = field._faces() if integrator.refract else ()
        surfaces = [stop._surface(device, numbers, status) for status, stop in enumerate(options.stop, 1)]
        surfaces += [edge._surface(device, numbers, LEFT_GRID) for edge in stops_of(field)]
        if isinstance(options.until, Plane):
            surfaces.append(options.until._surface(device, numbers, ARRIVED))
        test, self.surfaces = surface_test(surfaces, device, numbers)
        jumps = (
            [each._surface(device, numbers, 0) for each in field._switches()] if integrator.refract else []
        )
        switches, self.switches = surface_test(jumps, device, numbers)
        outruns_a_map = in_any(C * abs(options.dt) > self.resolution.z)
        is_cut = self.faces or jumps or outruns_a_map
        splits_steps = bool(is_cut or options.screens or columns.birth_times.given or integrator.adaptive)
        self.variant = Variant(
            integrator,
            test,
            splits_steps,
            bool(is_divided or self.times.length),
            switches,
            outruns_a_map,
            in_blocks=bool(options.space_charge),
        )
        self.kernel = tracking_kernel(self.variant)
        self.users = sampler.users + test.users + switches.users
        self.sites = sites_of(self.users)
        self._has_users_stop = bool(test.users)

    @property
    def has_unbounded_detail(self) -> bool:
        """Whether the field or a stop may have features anywhere, so that no step may be very long."""
        return self._has_users_stop or has_unbounded_detail(self.options.field)

    def bind(self) -> None:
        """Bind every kernel that a run may launch."""
        columns = self.columns
        options = self.options
        kernels: list[Kernel] = [self.kernel, *ordering_kernels(columns, self.cell_grid)]
        if isinstance(options.p, GuidingCentres):
            kernels.append(conversion_kernel(compare_strength, self.variant.integrator.sampler))
            kernels += COUNT_LIMITS, FORGET_LIMITS
        if options.stats:
            kernels += statistics_kernels(columns, options.comm)
        if options.until is not None:
            kernels.append(approach_kernel(columns.real))
        if options.until is not None or options.screens:
            kernels.append(own_times_kernel(columns.real))
        if options.screens:
            kernels += MARK_FILLED, LOCATE
        if columns.device.settings and self.surfaces:
            kernels += MARK_NEEDED, FIND_TRUE
        kernels += [CENSUS, OUT_OF_STEP] if columns.birth_times.given else [CENSUS]
        with blaming(self.users):
            device = columns.device
            if options.space_charge:
                device.bind_with_help(kernels, own_field_kernels, "scan" if device.settings else "run")
            else:
                for kernel in kernels:
                    device.bind(kernel)
