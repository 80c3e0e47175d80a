"""Find where a function of one number is greatest, in all settings of a scan together."""

from __future__ import annotations

import math
from collections.abc import Callable

from numgpu.numbers.by_setting import in_any, over, where
from numgpu.numbers.parameters import Number

_GOLDEN = (3 - math.sqrt(5)) / 2
_MOST_TRIES = 100


def peak(
    f: Callable[[Number], Number], x: Number, gap: float, values: list[Number], precision: float
) -> Number:
    """Near x, from the `values` at x − gap, x and x + gap, of which the second is the greatest.

    Each try is at the top of the parabola through the three best points round the peak. Where that narrows
    them too slowly, as at a cliff, it takes a golden section. A setting that is done keeps its points.
    """
    a, c = x - gap, x + gap
    at_a, at_x, at_c = values
    widths = [math.inf, math.inf]
    for _ in range(_MOST_TRIES):
        left, right = x - a, c - x
        goes_on = (left > 2 * precision) | (right > 2 * precision)
        if not in_any(goes_on):
            break
        rise, fall = (at_x - at_a) * right, (at_x - at_c) * left
        step = over(rise * right - fall * left, 2 * (rise + fall))
        wider = where(right > left, right, -left)
        is_slow = (c - a > widths[-2] / 2) | (abs(step) == math.inf)
        step = where(abs(step) < precision, where(right > left, precision, -precision), step)
        new = x + where(is_slow & (abs(step) > precision), _GOLDEN * wider, step)
        widths.append(c - a)
        at_new = f(where(goes_on, new, x))
        is_better = goes_on & (at_new > at_x)
        worse, at_worse = where(is_better, x, new), where(is_better, at_x, at_new)
        x, at_x = where(is_better, new, x), where(is_better, at_new, at_x)
        a, at_a = (where(goes_on & (worse < x), *pair) for pair in ((worse, a), (at_worse, at_a)))
        c, at_c = (where(goes_on & (worse > x), *pair) for pair in ((worse, c), (at_worse, at_c)))
    return x
