"""The call of a user's function that a scan is in, and the ways in which it can end early."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
import traceback
import types
import weakref
from collections.abc import Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

from numgpu.errors import FunctionError

FAILURES = (ValueError, ArithmeticError, IndexError, FunctionError)
"""What one setting can meet while the others do not."""
_NUMBERS = os.path.dirname(__file__) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (_PACKAGE, "<frozen", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))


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


def is_users(code: types.CodeType) -> bool:
    """Whether it is neither numgpu's, nor Python's own, nor an installed package's."""
    return not code.co_filename.startswith(_LIBRARIES)


def is_ours(code: types.CodeType) -> bool:
    return code.co_filename.startswith(_PACKAGE)


def _frames() -> Iterator[tuple[types.FrameType, int]]:
    """From the caller outwards, without those that a dataclass of numgpu's has generated."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if is_ours(frame.f_code) or not frame.f_globals.get("__name__", "").startswith("numgpu."):
            yield frame, line


def numgpu_is_asking() -> str | None:
    """The name of numgpu's outermost function, if it is numgpu that wants a plain value and not the user."""
    name = None
    for frame, _ in _frames():
        code = frame.f_code
        if is_users(code):
            break
        if is_ours(code) and not code.co_filename.startswith(_NUMBERS):
            is_constructor = code.co_name in ("__init__", "__post_init__")
            name = type(frame.f_locals["self"]).__name__ if is_constructor else code.co_name
    return name


def refuse(problem: str) -> NoReturn:
    """Raise a TypeError that ends with the user's line."""
    frames = [(frame, line) for frame, line in _frames() if is_users(frame.f_code)]
    places = traceback.StackSummary.extract(frames[:1])
    lines = [f"{place.filename}, line {place.lineno}: {place.line or ''}".rstrip(": ") for place in places]
    error = TypeError("\n".join([problem, *lines]))
    if part := current():
        part.refusal = part.refusal or error
    raise error
