"""The `numgpu` command.

Each command is a module here with `add_arguments(parser)` and `run(args) -> int`. The first line of its
docstring is its summary. It imports nothing heavy outside `run`, so the others work when Numba is broken.
`args.parser.error(message)` reports wrong usage and exits with status 2.
"""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Sequence

from numgpu import __version__

COMMANDS = ("doctor", "explain", "pin", "run", "bind")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 0 for fine, 1 for a problem found and 2 for wrong usage."""
    parser = argparse.ArgumentParser(
        prog="numgpu", description="Diagnose and repair mismatches between CUDA toolkit, driver and GPU."
    )
    parser.add_argument("--version", action="version", version=f"numgpu {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    args = parser.parse_args(argv)
    return args.run(args)
