"""Refuse a scanned function that catches an error which a loop might not meet in every setting.

Its `except` would act for all of them. numgpu's own failures are safe, since their settings are set apart.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import sys
import types
from collections.abc import Iterator
from typing import Any

from numgpu.errors import NumgpuError
from numgpu.numbers.scanning import Part
from numgpu.scans.reach import Reached

_IN_DOUBT = (ValueError, TypeError, ArithmeticError, AttributeError, RecursionError, Warning)
_HANDLING = frozenset(("PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"))


@contextlib.contextmanager
def watching(reached: Reached, part: Part) -> Iterator[None]:
    """Around a call. Tracing has a cost, so it is only for functions that have a `try` or a `with`."""
    codes = set(filter(_may_catch, reached.codes))
    if not codes:
        yield
        return
    met: list[tuple[BaseException, str]] = []

    def in_function(frame: types.FrameType, event: str, details: Any) -> Any:
        if event == "exception" and isinstance(details[1], _IN_DOUBT):
            met.append((details[1], f"{frame.f_code.co_filename}, line {frame.f_lineno}"))
        return in_function

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: in_function if frame.f_code in codes else None)
    try:
        yield
    finally:
        sys.settrace(before)
    for error, place in met:
        if not (isinstance(error, NumgpuError) or error in part.failures or part.refusal):
            raise TypeError(
                f"the function caught {error!r}, and a scan cannot tell which settings would meet that in a "
                'loop: leave the `try` out, and use np.where or errors="nan"\n' + place
            ) from error


@functools.lru_cache(maxsize=256)
def _may_catch(code: types.CodeType) -> bool:
    return any(each.opname in _HANDLING for each in dis.get_instructions(code))
