"""A scan, and the parts into which it falls where its settings cannot all go together."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from numgpu import checks, collective
from numgpu.errors import NumgpuError
from numgpu.numbers import scanning
from numgpu.numbers.parameters import Floats, varied
from numgpu.ops.transfer import to_numpy
from numgpu.runtime.progress import progress_bar
from numgpu.scans import results
from numgpu.scans.randomness import Generators

_last = threading.local()


def scan(
    f: Callable[[Any], Any],
    settings: Any,
    errors: str = "raise",
    comm: Any = None,
    progress: bool | None = None,
) -> Any:
    """What `[f(k) for k in settings]` gives, with the same bits, along a first axis.

    `settings` has a row of numbers for each setting, or one number for each. `f` is called with all of them
    at once, and every `track` in it advances them together. It is called again only for parts of them: where
    memory needs that, or where some fail. It may return a number, an array, a BeamStats, or a tuple or dict
    of those.

    A setting that fails raises its error, with its row. With `errors="nan"` it gives NaN, and
    `scan_errors()` has the reason. With `comm=`, an mpi4py communicator, each rank takes a share of the
    settings, and all receive all results. `progress` forces the bar on or off; by default it shows on a
    terminal. After Ctrl-C, the exception has the `results` of the parts that were done, and NaN elsewhere.
    """
    table = collective.together(comm, lambda: _checked(f, settings, errors))
    collective.require_same(comm, lambda: {"settings": table.tobytes(), "errors": errors})
    job = _Scan(f, table, errors == "nan")
    try:
        collective.together(comm, lambda: job.take(collective.share(comm, len(table)), progress))
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["results"] = results.joined(job.pieces, len(table))
        raise
    ranks = collective.from_all(comm, lambda: (job.pieces, job.failures))
    _last.errors = dict(sorted((row, error) for _, failures in ranks for row, error in failures.items()))
    return results.joined([piece for pieces, _ in ranks for piece in pieces], len(table))


def scan_errors() -> dict[int, Exception]:
    """The error of each row that failed in this thread's last scan, which had `errors="nan"`."""
    return dict(getattr(_last, "errors", {}))


def _checked(f: Any, settings: Any, errors: str) -> Floats:
    if not callable(f):
        raise TypeError(f"f must be a function of one setting, not {checks.describe(f)}")
    checks.choice("errors", errors, ("raise", "nan"))
    if scanning.current():
        scanning.refuse("a scan cannot be made within a scan: give the outer one a row for each combination")
    table = to_numpy(settings)
    if table.dtype.kind not in "biuf" or not table.ndim:
        raise TypeError(
            "settings must be an array of real numbers with a row for each setting, not "
            + checks.describe(settings)
        )
    return table.astype(np.float64 if table.dtype.kind == "f" else table.dtype)


class _Scan:
    """`pieces` has the rows of each part that is done, with its result. `failures` has errors by row."""

    def __init__(self, f: Callable[[Any], Any], table: Floats, goes_on: bool) -> None:
        self._f = f
        self._table = table
        self._goes_on = goes_on
        self.pieces: list[results.Piece] = []
        self.failures: dict[int, Exception] = {}

    def take(self, share: range, progress: bool | None) -> None:
        """The parts are taken in the order of their first rows."""
        waiting = [np.array(share)] if share else []
        generators = Generators(self._f)
        with progress_bar(len(share), progress, unit="setting", delay=0 if progress else 1) as report:
            while waiting:
                rows = waiting.pop()
                if groups := self._call(rows, progress):
                    waiting = sorted(waiting + groups, key=lambda group: -group[0])
                else:
                    report(len(rows))
                generators.require_unused()

    def _call(self, rows: Floats, progress: bool | None) -> list[Floats]:
        """Take one part, or return the groups of rows that it falls into."""
        part = scanning.Part(len(rows), progress)
        try:
            with scanning.within(part):
                try:
                    result = results.of_part(self._f(varied("k", self._table[rows])), len(rows))
                except MemoryError:
                    scanning.split()
                    raise
        except scanning.Regroup as regroup:
            groups: dict[Any, list[int]] = {}
            for row, label in zip(rows.tolist(), regroup.groups, strict=True):
                groups.setdefault(label, []).append(row)
            return list(map(np.array, groups.values()))
        except scanning.FAILURES as error:
            self._note_failure(part, rows.tolist(), error)
            return []
        except Exception as error:
            if part.refusal in (None, error):
                raise
        if part.refusal:
            raise part.refusal
        self.pieces.append(results.Piece(rows, result))
        return []

    def _note_failure(self, part: scanning.Part, rows: list[int], error: Exception) -> None:
        """An error that nothing ties to a setting is a mistake in the function, and is raised as it is."""
        if part.refusal:  # NumPy turns it into a ValueError where it fills an array
            raise part.refusal from None
        is_known = bool(part.failures) and part.failures[0] is error
        if not (is_known or isinstance(error, NumgpuError) or len(rows) < len(self._table)):
            raise error
        if not self._goes_on:
            self._raise(rows, error)
        for row, own in zip(rows, part.failures if is_known else [error] * len(rows), strict=True):
            self.failures[row] = own.with_traceback(None)  # whose frames would keep the particles

    def _raise(self, rows: list[int], error: Exception) -> NoReturn:
        others = f", and {len(rows) - 1:,} more" * (len(rows) > 1)
        setting = np.array2string(self._table[rows[0]], threshold=12, separator=", ", max_line_width=200)
        error.args = (
            f"row {rows[0]} of the settings fails{others}: {error}\nThat row is {setting}. To go on past "
            'such rows, pass errors="nan"',
        )
        raise error
