"""Run a Python program with the repair ladder under its @cuda.jit kernels.

Use it in place of `python`. The program's arguments, output, traceback and exit status are its own, and
Python processes that it starts are covered too.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "numgpu run [-h] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its arguments")


def run(args: argparse.Namespace) -> int:
    """Become the program. The process stays the same, so signals and MPI launchers still reach it."""
    program = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not program:
        args.parser.error("name a script, or a module after -m")
    if sys.flags.ignore_environment or sys.flags.no_site:
        args.parser.error("this needs PYTHONPATH, which -E, -I and -S turn off; call numgpu.patch_numba()")
    startup = str(Path(__file__).resolve().with_name("startup"))
    if os.pathsep in startup:
        args.parser.error(f"{startup} cannot go on PYTHONPATH; call numgpu.patch_numba() in the script")
    path = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    command = [sys.executable, *flags, "-m" if args.module else "--", *program]
    os.execve(sys.executable, command, {**os.environ, "PYTHONPATH": path})
