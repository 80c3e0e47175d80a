"""Push charged particles and reduce their data on NVIDIA GPUs.

Importing numgpu loads neither Numba nor NumPy and opens no GPU: each name is imported at its first use.
"""

from __future__ import annotations

import importlib
from typing import Any

__version__ = "0.1.0"

_PUBLIC = {
    "errors": "CacheWarning CompileError DeviceError LinkError NumgpuError OutOfMemoryError RepairWarning "
    "ToolkitMismatchError",
}
_SUBMODULES = ("compat", "io", "mpi", "plot")
_HOME = {name: module for module, names in _PUBLIC.items() for name in names.split()}

__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
