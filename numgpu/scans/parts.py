"""A scan, and the parts into which it falls where its settings cannot all go together."""

from __future__ import annotations

import threading
import traceback
import types
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from numgpu import checks, collective
from numgpu.errors import NumgpuError
from numgpu.numbers import scanning
from numgpu.numbers.parameters import ARRAYS, Floats, of_python, varied
from numgpu.ops.transfer import to_numpy
from numgpu.runtime.progress import progress_bar
from numgpu.scans import catching, results
from numgpu.scans.randomness import Generators
from numgpu.scans.reach import Reached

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
    is_python = table.ndim == 1 and len(table) > 0 and type(next(iter(settings))) in (bool, int, float)
    job = _Scan(f, table, errors == "nan", is_python)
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

    def __init__(self, f: Callable[[Any], Any], table: Floats, goes_on: bool, is_python: bool) -> None:
        self._f = f
        self._reached = Reached(f)
        self._is_python = is_python
        self._table = table
        self._goes_on = goes_on
        self.pieces: list[results.Piece] = []
        self.failures: dict[int, Exception] = {}

    def take(self, share: range, progress: bool | None) -> None:
        """The parts are taken in the order of their first rows."""
        waiting = [np.array(share)] if share else []
        generators = Generators(self._reached)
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
                result = self._result(part, rows)
        except scanning.Regroup as regroup:
            groups: dict[Any, list[int]] = {}
            for row, label in zip(rows.tolist(), regroup.groups, strict=True):
                groups.setdefault(label, []).append(row)
            return list(map(np.array, groups.values()))
        except Exception as error:
            self._note_failure(part, rows.tolist(), error)
            return []
        if part.refusal:
            raise part.refusal
        self.pieces.append(results.Piece(rows, result))
        return []

    def _result(self, part: scanning.Part, rows: Floats) -> Any:
        k = varied("k", self._table[rows])
        try:
            with catching.watching(self._reached, part):
                result = self._f(of_python(k) if self._is_python else k)
            return results.of_part(result, len(rows))
        except MemoryError:
            scanning.split()
            raise

    def _note_failure(self, part: scanning.Part, rows: list[int], error: Exception) -> None:
        """An error that nothing ties to a setting is a mistake in the function, and is raised."""
        if part.refusal:  # NumPy turns it into another error where it fills an array
            raise part.refusal from None
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        code = frame.f_code
        is_known = error in part.failures[:1]
        is_of_part = len(rows) < len(self._table) and (
            scanning.is_ours(code) or error.__context__ in part.failures
        )
        if not (
            isinstance(error, scanning.FAILURES)
            and (is_known or is_of_part or isinstance(error, NumgpuError))
        ):
            _raise_mistake(error, code)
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


def _raise_mistake(error: Exception, code: types.CodeType) -> NoReturn:
    """Another library's complaint is most likely about the scan's numbers."""
    is_foreign = not (scanning.is_ours(code) or scanning.is_users(code))
    if not (is_foreign and isinstance(error, TypeError | ValueError | AttributeError)):
        raise error
    raise TypeError(
        f"{code.co_name} failed in a scan, where numbers have a value for each setting: {error}\n{ARRAYS}. "
        "Call other libraries after the scan, or as in np.apply_along_axis(function, 0, array)"
    ) from error
