"""Two Runge-Kutta schemes for a guiding centre, of which the second serves a full orbit too.

Each is made from `motion_at(phase, ahead, setting, cache)`, which gives the Motion and the cache at c·t =
`ahead` after the step's start. The stages are a loop, so that a large field is compiled only once for them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from numgpu.physics.drifts import Motion, Phase, add_phase, scale_phase
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, dot, subtract

Scheme = Callable[..., tuple["Trial", Any]]
"""`scheme(phase, start, length, setting, cache)` tries a step of c·dt = `length`, from the Motion `start`."""


class Trial(NamedTuple):
    """The end of a step, |B| there, the last stage, and an estimate of the error.

    `bulge` times length · s²(1 − s)² is the path's distance from Hermite's cubic at the fraction s. It and
    `error` are rates. A step is given up at the first stage that is not valid. `probe` is the last stage's
    position.
    """

    end: Phase
    B: float
    last: Motion
    error: Phase
    bulge: Phase
    probe: Vec


def classical(motion_at: Callable[..., Any]) -> Scheme:
    """Of fourth order, with no estimate."""

    @jitable
    def scheme(phase: Phase, start: Motion, length: float, setting: Any, cache: Any) -> tuple[Trial, Any]:
        end = add_phase(phase, length * (1 / 6), start.rates)
        probe = phase
        stage = start
        for k in range(3):
            ahead = length * (0.5 if k < 2 else 1.0)
            probe = add_phase(phase, ahead, stage.rates)
            stage, cache = motion_at(probe, ahead, setting, cache)
            if not stage.is_valid:
                break
            end = add_phase(end, length * (1 / 3 if k < 2 else 1 / 6), stage.rates)
        # The last probe is within length³ of the end, so this is good to the sixth order.
        B = stage.B + dot(stage.grad_B, subtract(end.x, probe.x))
        nothing = Phase((-0.0, -0.0, -0.0), -0.0, -0.0)
        return Trial(end, B, stage, nothing, nothing, probe.x), cache

    return scheme


# Dormand and Prince, J. Comput. Appl. Math. 6, 19 (1980). The last three rows have no weight for stage 2.
_STAGE_3 = (3 / 40, 9 / 40)
_STAGE_4 = (44 / 45, -56 / 15, 32 / 9)
_STAGE_5 = (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)
_STAGE_6 = (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)
_END = (35 / 384, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)
_ERROR = (71 / 57600, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_BULGE = (
    -12715105075 / 11282082432,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)
"""Their dense output of fourth order."""


def along_path(add_phase: Callable[..., Any]) -> Callable[..., Any]:
    """Hermite's cubic with the bulge, at the fraction s of a step. The slopes are times its length."""

    @jitable
    def along(start: Any, chord: Any, first: Any, last: Any, bulge: Any, s: float) -> Any:
        of_first = s * (1.0 - s) * (1.0 - s)
        phase = add_phase(add_phase(start, s * s * (3.0 - 2.0 * s), chord), of_first, first)
        return add_phase(add_phase(phase, s * s * (s - 1.0), last), s * of_first, bulge)

    return along


def fifth_order(motion_at: Callable[..., Any]) -> Scheme:
    """Dormand and Prince's scheme for a guiding centre."""
    stages = dormand_prince(motion_at, add_phase, scale_phase)

    @jitable
    def scheme(phase: Phase, start: Motion, length: float, setting: Any, cache: Any) -> tuple[Trial, Any]:
        end, last, error, bulge, cache = stages(phase, start, length, setting, cache)
        return Trial(end, last.B, last, error, bulge, end.x), cache

    return scheme


def dormand_prince(
    motion_at: Callable[..., Any], add_phase: Callable[..., Any], scale_phase: Callable[..., Any]
) -> Callable[..., tuple[Any, ...]]:
    """For any phase, and any motion that has `rates` and `is_valid`.

    It gives a Trial's end, last stage, error and bulge, and the cache. The last stage is at the end, and so
    is the next step's first.
    """

    @jitable
    def weighted(weights: tuple[float, ...], rates: tuple[Any, ...]) -> Any:
        total = scale_phase(weights[0], rates[0])
        for k in range(1, len(weights)):
            total = add_phase(total, weights[k], rates[k])
        return total

    @jitable
    def scheme(phase: Any, start: Any, length: float, setting: Any, cache: Any) -> tuple[Any, ...]:
        k1 = k2 = k3 = k4 = k5 = k6 = start.rates
        probe = phase
        stage = start
        for number in range(2, 8):  # branches keep the stages in registers, and a table would not
            if number == 2:
                node, slope = 1 / 5, scale_phase(1 / 5, k1)
            elif number == 3:
                k2 = stage.rates
                node, slope = 3 / 10, weighted(_STAGE_3, (k1, k2))
            elif number == 4:
                k3 = stage.rates
                node, slope = 4 / 5, weighted(_STAGE_4, (k1, k2, k3))
            elif number == 5:
                k4 = stage.rates
                node, slope = 8 / 9, weighted(_STAGE_5, (k1, k2, k3, k4))
            elif number == 6:
                k5 = stage.rates
                node, slope = 1.0, weighted(_STAGE_6, (k1, k2, k3, k4, k5))
            else:
                k6 = stage.rates
                node, slope = 1.0, weighted(_END, (k1, k3, k4, k5, k6))
            probe = add_phase(phase, length, slope)
            stage, cache = motion_at(probe, length * node, setting, cache)
            if not stage.is_valid:
                break
        rates = k1, k3, k4, k5, k6, stage.rates
        return probe, stage, weighted(_ERROR, rates), weighted(_BULGE, rates), cache

    return scheme
