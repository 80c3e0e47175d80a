"""Find the parts of the CUDA toolkit that Python will use, without importing Numba or opening a GPU."""

from __future__ import annotations

import importlib.util
import os
import shutil
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class _Part(NamedTuple):
    """Where a part lies, as patterns below site-packages/nvidia and below a root: conda's first."""

    in_wheels: tuple[str, ...]
    in_roots: tuple[str, ...]


_PARTS = {
    "nvvm": _Part(
        ("cu[0-9]*/lib/libnvvm.so*", "cuda_nvcc/nvvm/lib64/libnvvm.so*"),
        ("lib/libnvvm.so*", "nvvm/lib64/libnvvm.so*"),
    ),
    "libdevice": _Part(
        ("cuda_nvcc/nvvm/libdevice/libdevice*.bc", "cu[0-9]*/nvvm/libdevice/libdevice*.bc"),
        ("lib/libdevice*.bc", "nvvm/libdevice/libdevice*.bc"),
    ),
    "nvrtc": _Part(
        ("cu[0-9]*/lib/libnvrtc.so.*", "cuda_nvrtc/lib/libnvrtc.so.*"),
        ("lib/libnvrtc.so.*", "lib64/libnvrtc.so.*"),
    ),
    "nvJitLink": _Part(
        ("cu[0-9]*/lib/libnvJitLink.so.*", "nvjitlink/lib/libnvJitLink.so.*"),
        ("lib/libnvJitLink.so.*", "lib64/libnvJitLink.so.*"),
    ),
    "ptxas": _Part(("cu[0-9]*/bin/ptxas", "cuda_nvcc/bin/ptxas"), ("bin/ptxas",)),
}
_SYSTEM_ROOT = Path("/usr/local/cuda")


def find_library(name: str) -> Path | None:
    """The "nvvm", "nvrtc" or "nvJitLink" library that Numba uses in this process.

    numba-cuda leaves the choice to cuda-pathfinder. Asking that takes a tenth of a second, so its first two
    rules are applied here: a library that is already loaded, and else the one in site-packages.
    """
    if not has_numba_cuda():
        return _on_disk(name, wheels=name == "nvJitLink")
    sites = [Path(folder, "nvidia") for folder in site.getsitepackages()]
    found = loaded_copies(name) or list(_files(sites, _PARTS[name].in_wheels))
    if len(found) == 1 and not (
        site.ENABLE_USER_SITE and Path(site.getusersitepackages(), "nvidia").exists()
    ):
        return found[0]
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib
    except ImportError:
        return _on_disk(name)
    try:
        path = load_nvidia_dynamic_lib(name).abs_path
    except (OSError, RuntimeError):
        return None
    return Path(os.path.normpath(path)) if path else None


def loaded_copies(name: str) -> list[Path]:
    """The files of a library, such as "nvvm" or "cuda", that this process has loaded."""
    try:
        lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    except OSError:
        return []
    paths = dict.fromkeys(Path(line.split(maxsplit=5)[-1]) for line in lines if f"/lib{name}." in line)
    return [path for path in paths if path.name.startswith(f"lib{name}.so")]


def find_libdevice() -> Path | None:
    """The bitcode library of mathematical functions that Numba compiles into each kernel."""
    in_conda = _first(_conda_roots(), _PARTS["libdevice"].in_roots)
    return in_conda or _on_disk("libdevice", wheels=has_numba_cuda())


def find_ptxas() -> Path | None:
    """The environment's own ptxas, or else the one on PATH, or else the system toolkit's."""
    on_path = shutil.which("ptxas")
    return _in_environment("ptxas") or (Path(on_path) if on_path else _on_disk("ptxas"))


def has_numba_cuda() -> bool:
    """Whether numba-cuda is installed, which then replaces Numba's built-in CUDA target."""
    return importlib.util.find_spec("numba_cuda") is not None


def installer_of(path: Path) -> str:
    """Who put a file there: "pip", "conda" or "system"."""
    if any(path.resolve().is_relative_to(root.resolve()) for root in _wheel_roots()):
        return "pip"
    return "conda" if any((parent / "conda-meta").is_dir() for parent in path.parents) else "system"


def toolchain_identity() -> str:
    """A text that changes whenever the compiler or the toolkit's linkers do: the kernel cache's key.

    It is the same on every node that shares the environment. So it leaves out the driver, and a node's own
    toolkit unless the compiler comes from there.
    """
    compiler = find_library("nvvm")
    find = _on_disk if compiler and installer_of(compiler) == "system" else _in_environment
    paths = [compiler, find_libdevice(), *(find(name) for name in ("nvrtc", "nvJitLink", "ptxas"))]
    return "\n".join(_stamp(path) for path in paths)


def _stamp(path: Path | None) -> str:
    if path is None or not path.exists():
        return "none"
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {int(status.st_mtime)}"


def _on_disk(name: str, wheels: bool = True) -> Path | None:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    roots = [Path(home), _SYSTEM_ROOT] if home else [_SYSTEM_ROOT]
    return _in_environment(name, wheels) or _first(roots, _PARTS[name].in_roots[::-1])


def _in_environment(name: str, wheels: bool = True) -> Path | None:
    part = _PARTS[name]
    return _first(_wheel_roots() if wheels else [], part.in_wheels) or _first(_conda_roots(), part.in_roots)


def _wheel_roots() -> list[Path]:
    return [root for entry in sys.path if entry and os.path.isdir(root := Path(entry, "nvidia"))]


def _conda_roots() -> list[Path]:
    return [Path(sys.prefix)] if Path(sys.prefix, "conda-meta").is_dir() else []


def _first(roots: list[Path], patterns: tuple[str, ...]) -> Path | None:
    return next(_files(roots, patterns), None)


def _files(roots: list[Path], patterns: tuple[str, ...]) -> Iterator[Path]:
    for root in roots:
        for pattern in patterns:
            yield from (path for path in sorted(root.glob(pattern), reverse=True) if path.is_file())
