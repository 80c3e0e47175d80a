"""Which device a name or an array stands for."""

from __future__ import annotations

import re
from typing import Any

from numgpu.runtime.arrays import View
from numgpu.runtime.arrays.stacks import Stack
from numgpu.runtime.cpu.device import CPU
from numgpu.runtime.cuda import gpus
from numgpu.runtime.device import Device
from numgpu.runtime.stand_in import StandIn

_host: Device = CPU


def named(device: Any) -> Device:
    """Open "cpu", "cuda", "cuda:N" or "auto". The last is the CPU only where there is no NVIDIA GPU."""
    name = str(device)
    if name not in ("cpu", "cuda", "auto") and not re.fullmatch(r"cuda:[0-9]{1,4}", name):
        raise ValueError(f"unknown device {device!r}: choose 'cpu', 'cuda', 'cuda:N' or 'auto'")
    if name == "cpu" or stand_in() or (name == "auto" and not gpus.any_present()):
        return _host
    return gpus.open_gpu(gpus.default_ordinal() if name in ("cuda", "auto") else int(name[len("cuda:") :]))


def holding(array: View) -> Device:
    """Open the device where an array lies."""
    if type(array) is Stack:
        return array.device
    return _host if array.gpu is None else gpus.open_gpu(array.gpu)


def name_of(device: Device) -> str:
    """The name that `named` takes: plain "cuda" is the GPU that this process uses by default."""
    if device.gpu is None:
        return "cuda" if stand_in() else "cpu"
    return "cuda" if device.gpu == gpus.default_ordinal() else f"cuda:{device.gpu}"


def stand_in() -> StandIn | None:
    """What takes the place of every device while `numgpu bind` goes through a script."""
    return _host if isinstance(_host, StandIn) else None


def replace_host(device: Device) -> None:
    global _host
    _host = device


def open_gpus() -> list[Device]:
    """Where to bind a kernel ahead of its use."""
    return [_host] if stand_in() else list(gpus.opened())
