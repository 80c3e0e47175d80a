"""Many records of a few kinds in device memory, so that a kernel needs only a branch for each kind."""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from numgpu.numbers import scanning
from numgpu.physics.jitable import jitable
from numgpu.runtime.arrays import View, view
from numgpu.runtime.device import Device, Record
from numgpu.runtime.kernels import Loop
from numgpu.runtime.packing import Packer, packer, struct_layout
from numgpu.runtime.records import Pointer, RowPointer, Signature, i8, signature_of
from numgpu.runtime.setting_rows import Copies, FlatRows, has_duals, rows_of


class Kind(Protocol):
    @property
    def signature(self) -> Signature: ...


K = TypeVar("K", bound=Kind)


class Pair(NamedTuple):
    """Two records, signatures or caches."""

    first: Any
    second: Any


class Table(Generic[K]):
    """Records grouped by kind. `kinds` are in the order of their first record.

    `places[k]` is the kind and the row of the k-th record given. `rows` is the kernel's argument: a balanced
    tree of Pairs, with a pointer to each kind's rows.
    """

    def __init__(self, device: Device, records: Sequence[tuple[K, Record]]) -> None:
        groups: dict[K, list[Record]] = {kind: [] for kind, _ in records}
        numbers = {kind: number for number, kind in enumerate(groups)}
        self.places = []
        for kind, record in records:
            self.places.append((numbers[kind], len(groups[kind])))
            groups[kind].append(record)
        self.kinds = tuple(groups)
        self.rows = _in_pairs([upload_rows(device, kind.signature, rows) for kind, rows in groups.items()])


def upload_rows(device: Device, signature: Signature, records: Sequence[Record]) -> View | Copies:
    """Records as C structs on the device. The result keeps alive the arrays that they point to.

    If they hold Parameters, each setting has a copy of them all.
    """
    if not has_duals(signature) and not scanning.current():
        with contextlib.suppress(struct.error, TypeError):  # to look for Parameters first would cost more
            return _plain_rows(device, signature, records)
    rows = FlatRows(records)
    if not rows.varying:
        return _on_device(device.shared, np.append(rows.words(signature, 1).shared, 0), rows)
    settings = len(rows.varying[0].values)
    copies = _expanded(device.shared, rows, signature, settings)
    copies.name = rows.varying[0].name
    return rows_of(copies, settings)


def _plain_rows(device: Device, signature: Signature, records: Sequence[Record]) -> View:
    size, pack = _row_packer(signature)
    packed = np.zeros(size * len(records) // 8 + 1, np.int64)
    arrays: list[View] = []
    memory = packed.data.cast("B")
    for row, record in enumerate(records):
        arrays += pack(memory[row * size :], record)
    return _on_device(device, packed, arrays)


def rows_by_setting(device: Device, signature: Signature, record: Record, settings: int) -> View:
    """A record as one C struct for each setting. Each begins at a whole word."""
    return _expanded(device, FlatRows([record]), signature, settings)


class Expand(NamedTuple):
    """`given` has the `words` that all share, then the row of each that varies or −1, then those rows."""

    out: Pointer[i8]
    given: Pointer[i8]
    words: i8
    settings: i8


@jitable
def _expand(i: int, args: Expand) -> None:
    setting = i // args.words
    word = i - setting * args.words
    row = args.given[args.words + word]
    args.out[i] = args.given[word if row < 0 else 2 * args.words + row * args.settings + setting]


EXPAND = Loop("expand_rows", signature_of(Expand), _expand)


def _expanded(device: Device, rows: FlatRows, signature: Signature, settings: int) -> View:
    """Most words are the same in all settings, so they go to the device once."""
    shared, places, varying = rows.words(signature, settings)
    numbers = np.full(len(shared), -1)
    numbers[places] = np.arange(len(places))
    given = _on_device(device, np.concatenate([shared, numbers, varying.ravel()]), None)
    out = device.new(settings * len(shared), np.int64)
    device.foreach(EXPAND, out.size, Expand(out, given, len(shared), settings))
    out.owner = (out.owner, rows)
    return out


def _on_device(device: Device, packed: Any, kept_alive: Any) -> View:
    rows = view(packed) if device.gpu is None else device.holding_copy(view(packed), np.int64)
    rows.owner = (rows.owner, kept_alive)
    return rows


@functools.cache
def _row_packer(signature: Signature) -> tuple[int, Packer]:
    layout = struct_layout(signature)
    return layout.size, packer(signature, layout)


@jitable
def read_row(rows: Pointer[Any], row: Any) -> Record:
    return rows[row]


def rows_signature(kinds: Sequence[Kind]) -> Signature:
    """The signature of a Table's `rows`."""
    return _in_pairs([RowPointer(kind.signature) for kind in kinds])


def switch(branches: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """`call(rows, kind, row, operands)`, which returns `branches[kind](that row's record, operands)`."""
    if len(branches) == 1:
        return _on_its_row(branches[0])
    split = len(branches) // 2
    first = switch(branches[:split])
    second = switch(branches[split:])

    @jitable
    def call(rows: Pair, kind: int, row: int, operands: Any) -> Any:
        if kind < split:
            return first(rows.first, kind, row, operands)
        return second(rows.second, kind - split, row, operands)

    return call


@functools.cache
def _on_its_row(branch: Callable[..., Any]) -> Callable[..., Any]:
    return jitable(lambda rows, kind, row, operands: branch(read_row(rows, row), operands))


def _in_pairs(leaves: Sequence[Any]) -> Any:
    split = len(leaves) // 2
    return Pair(_in_pairs(leaves[:split]), _in_pairs(leaves[split:])) if split else leaves[0]
