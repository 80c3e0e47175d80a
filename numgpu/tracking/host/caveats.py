"""The warnings and refusals of a run."""

from __future__ import annotations

from collections.abc import Sequence

from numgpu import checks
from numgpu.fields.base import Field
from numgpu.guiding import GuidingCentres, conversions
from numgpu.guiding.limits import DESCRIPTIONS
from numgpu.numbers.by_setting import in_any, total
from numgpu.particles import any_columns_of
from numgpu.surfaces.screens import Screen
from numgpu.tracking.host.orbits import Orbits
from numgpu.tracking.integrators.chosen_steps import MOST_TRIES
from numgpu.tracking.integrators.integrator import MOST_SUBSTEPS


def step_too_long(count: int, dt: float) -> str:
    return (
        f"dt = {dt:.3g} s is too long for {count:,} particle(s) to follow their gyration, a push by E, a "
        f"lens, a map or the jumps of a function. A step is not divided into over {MOST_SUBSTEPS:,} parts, "
        "nor where the errors would add up: in a trap, a wave or a ring. Shorten dt, or "
        "leave it out and pass duration=. In a very strong field, put a stop before it or track "
        "GuidingCentres."
    )


def too_many_tries(count: int, dt: float) -> str:
    return (
        f"{count:,} particle(s) met a singular or noisy field, or needed over {MOST_TRIES:,} substeps in "
        f"{abs(dt):.3g} s. Put a stop before the singular place, or smooth the field. For so many gyrations "
        "or periods, pass a shorter dt with the tolerance, or track GuidingCentres."
    )


def warn_of_another_field(g: GuidingCentres, field: Field) -> None:
    if in_any(conversions.convert(conversions.compare_strength, any_columns_of(g), field)):
        checks.warn(
            "the field's strength at some of these guiding centres is over 1% from their B, so they were "
            "made in another field, or at another place or time. They keep their magnetic moment, and their "
            "energy will jump: to keep it, make new GuidingCentres from g.kinetic_energy and g.pitch",
        )


def warn_of_strays(count: int, field: Field) -> None:
    """Of particles outside a field from its axis, whose radius is a stop that the user did not ask for."""
    if (count := total(count)) and field._bores():
        checks.warn(
            f"{count:,} particle(s) were stopped with status -2, beyond the radius within which a field from "
            f"its axis holds{' or at the end of a map' * bool(field._edges())}. To keep them, use an r-z "
            "map. If they are lost there anyway, pass the pipe as a stop"
        )


def warn_of_losses(run: Orbits, screens: Sequence[Screen], by_limit: Sequence[int]) -> None:
    """Of particles that a run gave up, and of crossings that it had no room for, in all settings."""
    losses = []
    by_limit = list(map(total, by_limit))
    if non_finite := total(run.non_finite):
        losses.append(f"{non_finite:,} particle(s) turned non-finite and were stopped with status -1")
    if invalid := total(run.invalid):
        causes = "; ".join(f"{n:,} {limit}" for n, limit in zip(by_limit, DESCRIPTIONS, strict=True) if n)
        losses.append(
            f"{invalid:,} guiding centre(s) were stopped with status -5: {causes}. Put a stop before "
            "that place, or track them as Particles"
        )
    for k, (screen, missed) in enumerate(zip(screens, map(total, run.missed), strict=True)):
        if missed:
            losses.append(
                f"screen {k} keeps {screen.crossings:,} crossing(s) of each particle, and missed {missed:,} "
                "later ones: use Screen(point, normal, direction, crossings) with more crossings"
            )
    for loss in losses:
        checks.warn(loss)
