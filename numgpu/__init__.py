"""Push charged particles and reduce their data on NVIDIA GPUs.

Importing numgpu loads neither Numba nor NumPy and opens no GPU: each name is imported at its first use.
"""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from numgpu import former_modules
from numgpu.rescue.import_hook import AfterImport

__version__ = "0.1.0"

_PUBLIC = {
    "errors": "CacheWarning CompileError DeviceError LinkError NumgpuError OutOfMemoryError RepairWarning "
    "AccuracyError CpuOnlyWarning FunctionError OutsideGridWarning SpaceChargeWarning ToolkitMismatchError",
    "binding": "bind release_memory synchronize",
    "user_kernels.decorator": "eager",
    "rescue": "patch_numba",
    "ops.transfer": "to_numpy",
    "species": "Species alpha electron positron proton",
    "particles": "Particles remove_stopped",
    "grid": "Grid",
    "diagnostics": "BeamStats SliceStats beam_stats histogram histogram2d slice_stats",
    "deposition": "deposit_charge deposit_current sort_by_cell",
    "beams": "gaussian_beam thermal_plasma",
    "fields": "AnalyticField Field GridField RZField UniformField gather",
    "surfaces": "Box Cylinder Plane Sphere StopWhere",
    "tracking": "Orbits Tracker track",
    "fields.elements": "Dipole Multipole PlasmaLens Quadrupole Solenoid",
    "fields.series": "FieldSeries",
    "fields.coil": "Coil",
    "surfaces.screens": "Screen",
    "surfaces.wall": "Wall",
    "particles.joining": "concatenate",
    "tracking.host.phasing": "autophase",
    "scans": "scan scan_errors",
    "selffields": "SpaceCharge self_field",
    "pickling": "restore",
    "pic": "push_and_deposit",
    "guiding": "GuidingCentres",
    "pushing": "push push_p push_x",
    "reductions": "argmax argmin dot max mean min reduction sum var",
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


def _is_own_command() -> bool:
    arguments = getattr(sys, "argv", None) or [""]
    if arguments[0] == "-m":  # Python has yet to find the module; its name precedes its arguments
        return sys.orig_argv[-len(arguments)].removeprefix("-m").partition(".")[0] == __name__
    return os.path.basename(arguments[0]) == __name__


def _bind_if_asked() -> None:
    when = os.environ.get("NUMGPU_BIND", "")
    if _is_own_command():  # doctor, explain and pin must work where binding does not
        return
    if when == "import":
        __getattr__("bind")("cuda")
    elif when:
        raise ValueError(f"NUMGPU_BIND={when!r} is unknown: set it to 'import', or unset it")


former_modules.install()
AfterImport("numba.cuda", lambda: importlib.import_module(f"{__name__}.user_kernels.typed_jit").install())
_bind_if_asked()
