"""A GPU's form of any Loop or Reduction for all the settings of a scan. The CPU needs none."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, NamedTuple

from numgpu.physics.jitable import jitable
from numgpu.runtime.kernels import Kernel, Loop, Reduction
from numgpu.runtime.records import RowPointer
from numgpu.runtime.tables import read_row


class Row(NamedTuple):
    """One setting's number of elements, and its arguments."""

    n: Any
    args: Any


class Settings(NamedTuple):
    """A Row for each setting, and the greatest number of elements."""

    rows: Any
    most: Any


@functools.cache
def by_setting(kernel: Kernel) -> Any:
    """A Loop takes Settings, and has `most` elements for each. A Reduction takes the Rows."""
    name = f"{kernel.name}_by_setting"
    rows = RowPointer(Row("i8", kernel.signature))
    if isinstance(kernel, Reduction):
        return dataclasses.replace(kernel, name=name, signature=rows, by_rows=True)
    assert isinstance(kernel, Loop)
    body = kernel.body

    @jitable
    def in_its_setting(element: int, settings: Settings) -> None:
        setting = element // settings.most
        i = element - setting * settings.most
        row = read_row(settings.rows, setting)
        if i < row.n:
            body(i, row.args)

    signature = Settings(rows, "i8")
    return dataclasses.replace(kernel, name=name, signature=signature, body=in_its_setting, simd=None)
