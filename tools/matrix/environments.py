"""Throw-away pip and conda environments, and NVIDIA's tools unpacked from their wheels."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nox

from tools.matrix.cells import LINKERS
from tools.matrix.interpreters import find_conda


@dataclass(frozen=True)
class Environment:
    """An environment that is removed after use, and a way to run commands in it as if it were activated."""

    session: nox.Session
    prefix: Path

    @property
    def python(self) -> str:
        return str(self.prefix / "bin/python")

    def run(self, program: str, *args: str | Path, silent: bool = False, **variables: str) -> Any:
        """Run one of the environment's programs, with `variables` set."""
        activated = {
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "CONDA_PREFIX": str(self.prefix) if (self.prefix / "conda-meta").is_dir() else None,
            "NUMGPU_CACHE_DIR": str(self.prefix / "kernels"),
            "VIRTUAL_ENV": None,
        }
        path = self.prefix / "bin" / program
        return self.session.run(path, *args, env=activated | variables, external=True, silent=silent)

    def install(self, *args: str) -> None:
        """Install with uv, which the session must have."""
        self.session.run("uv", "pip", "install", "-q", "--python", self.python, *args)

    def probe(self, name: str, *args: str | Path) -> dict[str, Any]:
        """Run one of `probes`, and return its result."""
        result = self.prefix / "result.json"
        self.run("python", "-m", f"tools.matrix.probes.{name}", result, *args)
        return json.loads(result.read_text())


@contextlib.contextmanager
def scratch(session: nox.Session) -> Iterator[Environment]:
    """The place for an environment, outside the checkout."""
    with tempfile.TemporaryDirectory(prefix="numgpu-matrix-") as folder:
        yield Environment(session, Path(folder, "env"))


@contextlib.contextmanager
def venv(session: nox.Session, python: str = "python") -> Iterator[Environment]:
    """A virtual environment with only pip in it."""
    with scratch(session) as environment:
        session.run("uv", "venv", "-q", "--seed", "--python", python, environment.prefix)
        yield environment


def conda(session: nox.Session, *args: str | Path, **options: Any) -> Any:
    """Run whichever of micromamba, mamba and conda is there."""
    return session.run(find_conda() or session.error("this needs conda"), *args, external=True, **options)


def unpack(session: nox.Session, requirement: str, pattern: str) -> Path:
    """One file of a wheel, kept apart from every environment so that nothing finds it by accident."""
    folder = session.cache_dir.resolve() / requirement.replace("==", "-").rstrip(".*")
    if not folder.exists():
        draft = folder.with_name(folder.name + ".partial")
        shutil.rmtree(draft, ignore_errors=True)
        session.install("-q", "--no-deps", "--target", str(draft), requirement)
        draft.rename(folder)
    return next(folder.rglob(pattern))


def linker(session: nox.Session, name: str) -> Path:
    """The program or library of one of `LINKERS`."""
    return unpack(session, LINKERS[name], "ptxas" if name.startswith("ptxas") else "libnvJitLink.so*")


def numgpu_pin(session: nox.Session, *args: str | Path) -> dict[str, Any]:
    """What `numgpu pin --json` answers. With no arguments it asks this machine, and may find no pin."""
    command = ("python", "-m", "numgpu", "pin", "--json", *args)
    return json.loads(session.run(*command, silent=True, stderr=None, success_codes=[0] if args else [0, 1]))
