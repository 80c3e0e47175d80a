"""What the operating system says about NVIDIA GPUs. None of it needs a working driver.

`root` stands for "/".
"""

from __future__ import annotations

import errno
import os
import re
from pathlib import Path

_ROOT = Path("/")
_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"
_CONTAINER_FILES = (".dockerenv", "run/.containerenv", ".singularity.d")


def gpu_present(root: Path = _ROOT) -> bool:
    """Whether this machine has an NVIDIA GPU that this process is meant to see, working or not."""
    return not hidden_by_environment() and gpu_installed(root)


def gpu_installed(root: Path = _ROOT) -> bool:
    """The same, whatever CUDA_VISIBLE_DEVICES says."""
    if nodes := list(root.glob("dev/nvidia[0-9]*")):
        return not all(_withheld(node) for node in nodes)
    if (root / "dev/dxg").exists():
        return any(root.glob("usr/lib/wsl/lib/libcuda.so*"))
    # A container sees its host's PCI bus, also when it was given no GPU.
    if "KUBERNETES_SERVICE_HOST" in os.environ or any((root / name).exists() for name in _CONTAINER_FILES):
        return False
    return any(_is_nvidia_gpu(device) for device in root.glob("sys/bus/pci/devices/*"))


def hidden_by_environment() -> bool:
    """Whether CUDA_VISIBLE_DEVICES hides every GPU. The driver stops reading at its first invalid entry."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible is not None and not re.match(r"[0-9]|GPU-|MIG-", visible.lstrip())


def is_wsl(root: Path = _ROOT) -> bool:
    """Whether this is Linux under Windows, where the driver belongs to Windows."""
    return "microsoft" in _read(root / "proc/sys/kernel/osrelease").lower()


def kernel_driver(root: Path = _ROOT) -> str | None:
    """The version of the loaded kernel module, such as "535.104.05"."""
    first_line = _read(root / "proc/driver/nvidia/version").partition("\n")[0]
    match = re.search(r"\s([0-9]{3,4}\.[0-9]{1,4}(?:\.[0-9]{1,4})?)\s", first_line + " ")
    return match[1] if match else None


def _withheld(node: Path) -> bool:
    """Whether a scheduler's control group denies the device. Wrong file modes give EACCES instead."""
    try:
        os.close(os.open(node, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return error.errno == errno.EPERM
    return False


def _is_nvidia_gpu(device: Path) -> bool:
    return (
        _read(device / "vendor").strip() == _NVIDIA_VENDOR
        and _read(device / "class").startswith(_DISPLAY_CLASS)
        and (device / "driver").resolve().name != "vfio-pci"  # reserved for a virtual machine
    )


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
