"""The exceptions and warnings that numgpu defines. Bad arguments raise plain ValueError and TypeError."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class NumgpuError(Exception):
    """Base of numgpu's own exceptions."""


class AccuracyError(NumgpuError, ValueError):
    """The result cannot be right as it was asked for. The message names the cause and the cure."""


class DeviceError(NumgpuError, RuntimeError):
    """A GPU is missing or cannot be used."""


class DriverError(DeviceError):
    """A call into the NVIDIA driver failed; `code` is its CUresult."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class OutOfMemoryError(NumgpuError, MemoryError):
    """An allocation does not fit on its device. Nothing was changed, and the process can go on."""


class CompileError(NumgpuError, TypeError):
    """Numba cannot compile a user's function; the message names the file and line."""


class FunctionError(NumgpuError, RuntimeError):
    """A user's function failed while it ran, as it would in Python; the message names the file and line."""


class FunctionIndexError(FunctionError, IndexError):
    """An index was out of range."""


class FunctionOverflowError(FunctionError, CompileError, OverflowError):
    """Python's value is one that a 64-bit integer cannot hold, so compiled code cannot give it."""


class LinkError(NumgpuError, RuntimeError):
    """A linker refused PTX for a reason that is no version mismatch."""


class ToolkitMismatchError(NumgpuError, RuntimeError):
    """Toolkit, driver and GPU do not fit together, and no repair worked.

    `pin` is the advice, and `attempts` holds what was tried, each with the linker's log.
    """

    def __init__(self, message: str, pin: Any = None, attempts: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.pin = pin
        self.attempts = tuple(attempts)


class RepairWarning(UserWarning):
    """A mismatch was repaired. Each kind of repair is announced once per process."""


class CacheWarning(UserWarning):
    """The kernel cache cannot be written, so every start compiles again."""


class CpuOnlyWarning(UserWarning):
    """A user's function runs on the CPU, but uses what a GPU lacks."""


class OutsideGridWarning(UserWarning):
    """Part of a deposit missed the grid. The message says how much."""


class SpaceChargeWarning(UserWarning):
    """The self-field leaves particles out. The message says why, and what to do."""
