"""Cells that type what a user would: the commands of `numgpu pin`, and the ways to install numgpu."""

from __future__ import annotations

import contextlib
import shlex
import shutil
from collections.abc import Iterator

import nox

from tools.matrix import environments
from tools.matrix.cells import DRIVERS
from tools.matrix.environments import Environment
from tools.matrix.interpreters import CONDA_FORGE_ONLY, ROOT
from tools.matrix.results import Result

_NOT_IN_CHANNEL = ("does not exist", "PackagesNotFoundError", "No entries matching")


def try_pin(session: nox.Session, driver: str, installer: str) -> Result:
    """Run the command that is printed for `driver`, and see whether the driver would take the PTX."""
    pin = environments.numgpu_pin(session, "--driver", driver)
    commands = [shlex.split(command) for command in pin["commands"] if command.startswith(installer)]
    if not commands:
        assert installer == "pip", f"driver {driver} gets no conda command"
        return {"pin": pin["cuda"], "untried": "no command is printed"}
    if installer == "conda" and not _in_channel(session, pin["conda"]):
        return {"pin": pin["cuda"], "untried": f"not tried: the channel lacked `{pin['conda']}`"}
    with (_after_pip if installer == "pip" else _after_conda)(session, commands[0][1:]) as environment:
        found = environment.probe("compiler", pin["cuda"])
    assert float(found["ptx"]) <= float(DRIVERS[driver]), f"driver {driver} refuses PTX {found['ptx']}"
    return {"pin": pin["cuda"], "nvvm": found["nvvm"], "ptx": found["ptx"]}


def try_install(session: nox.Session, source: str, extras: str) -> Result:
    """Install the last commit from a wheel or a git URL, and run the main example away from the checkout."""
    with environments.venv(session) as environment:
        folder, url = environment.prefix.parent, f"git+{ROOT.as_uri()}"
        if source == "wheel":
            environment.run("pip", "wheel", "-q", "--no-deps", "-w", folder, url)
            url = next(folder.glob("*.whl")).as_uri()
        environment.run("pip", "install", "-q", "--no-compile", f"numgpu{extras} @ {url}")
        shutil.copy(ROOT / "examples/quickstart.py", folder)
        with session.chdir(folder):
            environment.run("python", "quickstart.py", "--particles", "10000")
            environment.run("numgpu", *(("bind", "--arch", "sm_90") if extras else ("--version",)))
    return {"bound": bool(extras)}


def _in_channel(session: nox.Session, spec: str) -> bool:
    search = ("search", *CONDA_FORGE_ONLY, spec)
    answer = environments.conda(session, *search, silent=True, success_codes=[0, 1])
    return not any(words in answer for words in _NOT_IN_CHANNEL)


@contextlib.contextmanager
def _after_pip(session: nox.Session, args: list[str]) -> Iterator[Environment]:
    with environments.venv(session) as environment:
        environment.install(".")
        environment.run("pip", *args, "-q", "--no-compile")
        yield environment


@contextlib.contextmanager
def _after_conda(session: nox.Session, args: list[str]) -> Iterator[Environment]:
    with environments.scratch(session) as environment:
        here = ("-qy", "-p", environment.prefix)
        environments.conda(session, "create", *here, *CONDA_FORGE_ONLY, "python=3.11", "numba")
        environments.conda(session, *args, *here)
        environment.install(".")
        yield environment
