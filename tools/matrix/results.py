"""Each cell's result, in a file of its own, so that the table survives a partial rerun."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Result = dict[str, Any]

FOLDER = Path(os.environ.get("NUMGPU_MATRIX_RESULTS") or Path(__file__).with_name("results"))


@contextlib.contextmanager
def recording(kind: str, name: str) -> Iterator[Result]:
    """Store what is put into the result. An exception marks it failed; an interrupt keeps the old one."""
    result: Result = {}
    try:
        yield result
    except Exception:
        _store(kind, name, {"failed": True})
        raise
    _store(kind, name, result)


def load(kind: str) -> dict[str, Result]:
    """The results of one kind, by name."""
    files = sorted(FOLDER.glob(f"{kind}-*.json"))
    return {file.stem.removeprefix(f"{kind}-"): json.loads(file.read_text()) for file in files}


def _store(kind: str, name: str, result: Result) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{kind}-{name}.json").write_text(json.dumps(result, sort_keys=True) + "\n")
