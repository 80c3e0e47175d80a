import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.compat.support import ROOT, numgpu, python

SHOW = """
import sys
print(sys.argv, __name__, sys.path, sys.flags, input(), {"numba", "numpy", "numgpu"} & set(sys.modules))
"""

CHILDREN = """
import multiprocessing, subprocess, sys

def patched():
    from numba.cuda.codegen import CUDACodeLibrary
    return hasattr(CUDACodeLibrary.get_cubin, "__wrapped__")

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.apply(patched))
"""


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("program", [["my script.py"], ["-m", "my script"]])
@pytest.mark.parametrize("arguments", [[], ["-h", "--json", "-m", "--", "a b", "$HOME", ""], ["--", "-x"]])
def test_the_program_sees_what_it_would_under_python(tmp_path, program, arguments):
    (tmp_path / "my script.py").write_text(SHOW)
    options = {"cwd": tmp_path, "input": "typed"}
    plain = python("-O", *program, *arguments, **options)
    assert plain.returncode == 0
    assert outcome(python("-O", "-m", "numgpu", "run", *program, *arguments, **options)) == outcome(plain)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("raise SystemExit(7)", 7),
        ("def f(): 1 / 0\nf()", 1),
        ("def (", 1),
        ("import os; os.kill(os.getpid(), 15)", -signal.SIGTERM),
        (None, 2),
    ],
)
def test_it_ends_as_it_would_under_python(tmp_path, code, status):
    path = tmp_path / "script.py"
    if code:
        path.write_text(code)
    done = numgpu("run", path)
    assert done.returncode == status
    assert outcome(done) == outcome(python(path))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_are_patched(tmp_path, method):
    (tmp_path / "script.py").write_text(CHILDREN)
    assert numgpu("run", tmp_path / "script.py", method).stdout == "True\n"


def test_the_sites_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'own'")
    (tmp_path / "script.py").write_text("import sys; print(sys.modules['sitecustomize'].mark)")
    done = numgpu("run", tmp_path / "script.py", env={"PYTHONPATH": os.fspath(tmp_path)})
    assert outcome(done) == (0, "own\n", "")


def test_no_program_is_wrong_usage():
    assert numgpu("run").returncode == numgpu("run", "-m").returncode == 2


@pytest.mark.skipif(not shutil.which("mpirun") or not find_spec("mpi4py"), reason="needs MPI")
def test_ranks_find_each_other_under_mpirun(tmp_path):
    (tmp_path / "script.py").write_text("from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), end='')")
    names = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe")
    variables = {
        **os.environ,
        **dict.fromkeys(names, "1"),
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    command = ["mpirun", "-n", "2", sys.executable, "-m", "numgpu", "run", tmp_path / "script.py"]
    done = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.stdout == "22", done.stderr
