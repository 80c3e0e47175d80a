"""Reductions to a Python number, against CuPy and PyTorch."""

from __future__ import annotations

from collections.abc import Iterator

import numgpu as ng
from benchmarks.harness import OURS, Row, check, memory_limit, race

CASES = (
    ("sum", "2²⁸", 1 << 28, {"CuPy": 0.97}),
    ("sum", "1,000", 1000, {"PyTorch": 1.0}),
    ("var", "2²⁵", 1 << 25, {"PyTorch": 1.2}),
    ("argmax", "2²⁸", 1 << 28, {}),
)


def rows() -> Iterator[Row]:
    for case in CASES:
        yield _row(*case)


def _row(name: str, label: str, n: int, targets: dict[str, float]) -> Row:
    import cupy
    import torch

    data = cupy.random.default_rng(2).random(n)
    tensor, options = torch.from_dlpack(data), {"correction": 0} if name == "var" else {}
    ours, by_cupy, by_torch = getattr(ng, name), getattr(data, name), getattr(tensor, name)
    rivals = {
        OURS: lambda: ours(data),
        "CuPy": lambda: by_cupy().item(),
        "PyTorch": lambda: by_torch(**options).item(),
    }
    for call in rivals.values():
        check(rivals[OURS](), call(), 1e-12)
    if n < 1 << 20:
        return Row(f"`{name}` of {label} to a Python float", race(rivals, rounds=101, seconds=0.005), targets)
    return Row(
        f"`{name}`, {label}", race(rivals), targets, data.nbytes / 1e9, "GB", memory_limit(data.nbytes)
    )
