"""Keep Ctrl-C and Python's other signal handlers out of work that must not be seen half done."""

from __future__ import annotations

import _signal  # `signal` makes an enum of each result, which takes twenty times as long as the call
import contextlib
import itertools
import os
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

_NUMBERS = sorted(_signal.valid_signals())


class SignalsHeld:
    """A `with` block at whose end the handlers run, for the signals that came during it.

    It costs a few microseconds. Python runs handlers on the main thread only, so elsewhere it does nothing.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[..., Any]] = {}
        self._arrived: dict[int, FrameType | None] = {}
        self._holding = False

    def __enter__(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        is_handled = map(callable, map(_signal.getsignal, _NUMBERS))
        for number in itertools.compress(_NUMBERS, is_handled):
            handler = _signal.getsignal(number)
            if type(handler) is SignalsHeld and handler._holding:  # by a block around this one
                return
            self._handlers[number] = handler
        try:
            for number in self._handlers:
                _signal.signal(number, self)
        except BaseException:
            self._restore()
            raise
        self._holding = True

    def __call__(self, number: int, frame: FrameType | None) -> None:
        """Stand in for a handler. While handlers are being swapped, either way, signals pass through."""
        if self._holding:
            self._arrived[number] = frame
        else:
            self._handlers[number](number, frame)

    def __exit__(self, *exception: Any) -> None:
        self._holding = False
        try:
            self._restore()
        finally:
            if self._arrived:
                self._deliver()

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            if _signal.getsignal(number) is self:
                _signal.signal(number, handler)

    def _deliver(self) -> None:
        """In the order of arrival, and each even if one before it raises."""
        with contextlib.ExitStack() as stack:
            for number, frame in reversed(self._arrived.items()):
                stack.callback(self._handlers[number], number, frame)


def _release_in_child() -> None:
    """A process that another thread forks during a block would never reach its end."""
    for number in _NUMBERS:
        if type(held := _signal.getsignal(number)) is SignalsHeld:
            held._restore()


os.register_at_fork(after_in_child=_release_in_child)
