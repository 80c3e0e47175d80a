"""Find a Python of a given version: `python3 -m tools.matrix.interpreters 3.12` prints its path."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONDA_FORGE_ONLY = ("--override-channels", "-c", "conda-forge")


def find_conda() -> str | None:
    """micromamba, mamba or conda, whichever is there."""
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def find_python(version: str) -> str:
    """From PATH or pyenv; or else installed under .nox, by conda or by uv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    own = ROOT / ".nox" / f"python-{version}"
    found = [shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]
    for path in filter(None, [*found, shutil.which(own / "bin/python")]):
        if subprocess.run([path, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return str(path)
    if conda := find_conda():
        create = [conda, "create", "-qy", "-p", own, *CONDA_FORGE_ONLY, f"python={version}", "pip"]
        subprocess.run(create, stdout=sys.stderr, check=True)
        return str(own / "bin/python")
    if not shutil.which("uv"):
        raise FileNotFoundError(
            f"Python {version} is not installed, nor is conda or uv, which could fetch it"
        )
    subprocess.run(["uv", "python", "install", "--no-bin", "--install-dir", own, version], check=True)
    return str(next(own.glob("*/bin/python")))


if __name__ == "__main__":
    print(find_python(sys.argv[1]))
