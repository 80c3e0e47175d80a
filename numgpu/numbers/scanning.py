"""The call of a user's function that a scan is in, and the ways in which it can end early."""

from __future__ import annotations

import contextlib
import traceback
import weakref
from collections.abc import Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

from numgpu.errors import FunctionError

FAILURES = (ValueError, ArithmeticError, IndexError, FunctionError)
"""What one setting can meet while the others do not."""


class Part:
    """Some `settings` of a scan, for which its function is called once.

    `sets` has the Columns that the call has made, and so may change. `refusal` is the first TypeError about a
    varied number, which counts even if the function catches it. `failures` has each setting's own error, once
    all have met one. `progress` is for the runs that do not say whether they want a bar.
    """

    def __init__(self, settings: int, progress: bool | None = None) -> None:
        self.settings = settings
        self.progress = progress
        self.sets: weakref.WeakSet[Any] = weakref.WeakSet()
        self.devices: dict[Any, Any] = {}
        self.refusal: TypeError | None = None
        self.failures: list[Exception] = []


class Regroup(BaseException):
    """The settings cannot go on together. The scan calls its function again for each of the `groups`.

    There is a label for each setting. It is no Exception, so that a user's `except` lets it pass.
    """

    def __init__(self, groups: Sequence[Hashable]) -> None:
        super().__init__("these settings cannot be taken together")
        self.groups = groups


_current: ContextVar[Part | None] = ContextVar("numgpu.scan", default=None)
current = _current.get


@contextlib.contextmanager
def within(part: Part | None) -> Iterator[None]:
    token = _current.set(part)
    try:
        yield
    finally:
        _current.reset(token)


def split(most: int | None = None) -> None:
    """Go on in parts of at most so many settings, by default in halves. It returns if there is only one."""
    if (part := current()) and part.settings > 1:
        most = max(1, min(most or part.settings, -(-part.settings // 2)))
        raise Regroup([setting // most for setting in range(part.settings)])


def require_alike(labels: Sequence[Any]) -> None:
    """Unless all settings have the same label, go on with each group by itself."""
    if len(set(labels)) > 1:
        raise Regroup(labels)


def fail(errors: dict[int, Exception]) -> NoReturn:
    """Raise for the settings that have met these errors.

    They are first set apart from the others, so that a user's `except` acts for them alone, as in a loop.
    """
    if part := current():
        require_alike([type(errors.get(setting)) for setting in range(part.settings)])
        part.failures = [errors[setting] for setting in range(part.settings)]
    raise errors[min(errors)]


def refuse(problem: str) -> NoReturn:
    """Raise a TypeError that begins with the user's line."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_stack(None)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("numgpu", "numpy", "scipy")
    ]
    place = traceback.StackSummary.extract(frames[:1])[0]
    error = TypeError(f"{problem}\n{place.filename}, line {place.lineno}: {place.line or ''}".rstrip(": "))
    if part := current():
        part.refusal = part.refusal or error
    raise error
