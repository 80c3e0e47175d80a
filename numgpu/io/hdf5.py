"""Open HDF5 files with h5py.

openpmd-api refuses BeamPhysics files and skips species as FBPIC writes them, so no HDF5 file goes through it.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numgpu import extras
from numgpu.io.tree import Data, Node

_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer: fetch the data with `git lfs pull`",
    b"/annex/objects": "a git-annex pointer: fetch the data with `git annex get`",
    b"<!doctype": "a web page: download the raw file",
    b"<html": "a web page: download the raw file",
    b"\x1f\x8b": "compressed with gzip: unpack it",
    b"pk\x03\x04": "a zip archive: unpack it",
    b"\x89hdf": "HDF5 with a broken header, as after a transfer in text mode: copy it again as binary",
}


@contextlib.contextmanager
def open_tree(path: Path) -> Iterator[Node]:
    h5py = extras.require("h5py")
    with path.open("rb") as stream:
        start = stream.read(64)
    if not h5py.is_hdf5(path):
        raise ValueError(f"it is {_resemblance(start)}")
    with h5py.File(path, "r") as file:
        yield _node(file, "/")


def _resemblance(start: bytes) -> str:
    for signature, cause in _LOOKALIKES.items():
        if start.lstrip().lower().startswith(signature):
            return cause
    return "no openPMD file: it is neither HDF5 nor named .bp, .json or .toml" if start else "empty"


def _node(parent: Any, name: str) -> Node:
    item = parent[name]
    if hasattr(item, "keys"):
        # str(), because h5py gives bytes for a name that is not UTF-8.
        return Node(item.name, item.attrs, {str(key): functools.partial(_node, item, key) for key in item})
    if not getattr(item, "shape", None):
        raise ValueError(f"{item.name} is neither a group nor an array")
    written = item.is_virtual or item.id.get_storage_size() > 0
    return Node(item.name, item.attrs, data=Data(item.shape, item.dtype, item.__getitem__, written))
