"""Time numgpu beside its peers in one run, and print a Markdown table.

The GPU groups need CuPy, PyTorch, JAX, FBPIC, Xsuite and Cheetah; the CPU group needs FBPIC and PlasmaPy.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import traceback
from datetime import datetime, timezone

import numgpu as ng
from benchmarks import results
from benchmarks.harness import HEADER, copy_bandwidth, line
from tools.matrix.results import present_commit

GROUPS = (
    *("pushing", "reducing", "tracking", "grids", "diagnostics", "startup", "scaling"),
    *("beamlines", "maps", "spacecharge", "pic", "guiding", "core", "chosen", "scans", "injectors", "cpu"),
)
"""Modules here, each with a `rows()` that yields Rows."""


def _gpu() -> str:
    return f"{ng.bind().description}; device copy {copy_bandwidth() / 1e9:,.0f} GB/s"


def _cpu() -> str:
    import numba
    from llvmlite.binding import get_host_cpu_name

    return f"{len(os.sched_getaffinity(0))} cores of a CPU ({get_host_cpu_name()}), Numba {numba.__version__}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of: {', '.join(GROUPS)}")
    parser.add_argument(
        "--save", action="store_true", help="keep the results, for python -m benchmarks.tables"
    )
    args = parser.parse_args()
    groups = args.groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"unknown group {unknown.pop()!r}: choose from {', '.join(GROUPS)}")
    started = datetime.now(timezone.utc).isoformat(timespec="seconds")
    machines = {group: _cpu() if group == "cpu" else _gpu() for group in groups}
    print(*dict.fromkeys(machines.values()), "", HEADER, sep="\n")
    problems = []
    for group in groups:
        rows = []
        try:
            for row in importlib.import_module(f"benchmarks.{group}").rows():
                print(line(row), flush=True)
                rows.append(row)
                problems += [f"missed: {row.workload} against {peer}" for peer in row.missed()]
        except Exception as error:  # the other groups are still worth their minutes on the card
            traceback.print_exc()
            problems.append(f"failed: {group} ({error})")
        else:
            if args.save:
                results.save(group, results.Measured(machines[group], present_commit(), started, rows))
    print("", *problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
