"""Run the GPU tests in this environment as it stands, and record the run for the support table.

    python -m tools.matrix.gpu_run [--nvvm LIBNVVM] [--as-card ARCH] [pytest's arguments]

This is for a GPU machine on which nox cannot install anything. The record goes to tools/matrix/results, or to
the folder that NUMGPU_MATRIX_RESULTS names. There is one for each compiler, libnvvm and GPU. In a copy of the
checkout without git, name the commit in NUMGPU_MATRIX_COMMIT.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.matrix import results
from tools.matrix.junit import tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--nvvm", type=Path, help="a libnvvm to load in place of the environment's")
    parser.add_argument("--as-card", metavar="ARCH", help="run that card's code paths on this GPU")
    args, for_pytest = parser.parse_known_args()
    if args.as_card:
        for_pytest.append(f"--as-card={args.as_card}")
    if args.nvvm:  # preloaded, so that it also holds in the processes that the tests start
        again = [sys.executable, "-m", __spec__.name, *for_pytest]
        os.execve(sys.executable, again, os.environ | {"LD_PRELOAD": str(args.nvvm.resolve(strict=True))})

    from tools.matrix.probes.compiler import describe

    found = describe()
    if found["gpu"] is None:
        parser.exit(1, "There is no usable GPU here, so there is nothing to record.\n")
    if args.as_card:
        found["gpu"] += f", as {args.as_card}"
    compiler = found["target"].split()[0]
    name = re.sub(r"[^\w.]+", "-", f"{compiler} {found['nvvm']} {found['gpu']}").lower()
    with results.recording("gpu", name) as result, tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "tests.xml")
        pytest = [sys.executable, "-m", "pytest", "-m", "gpu", "--require-gpu", f"--junitxml={report}"]
        run_to_its_end([*pytest, *for_pytest])
        result |= found | {"tests": {"gpu": tally(report)}}


def run_to_its_end(command: list[str]) -> None:
    """Ctrl-C reaches pytest too, which then needs some seconds to name the tests that have failed."""
    process = subprocess.Popen(command)
    try:
        process.wait()
    finally:
        process.wait()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


if __name__ == "__main__":
    main()
