"""Start Python under a real mpirun, on this machine alone."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # version 4
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # version 5
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def run_python(ranks, *arguments):
    """What a script prints, on some ranks or, with None, without MPI."""
    command = [sys.executable, *map(str, arguments)]
    if ranks is not None:
        command[:1] = [_launcher(), "-n", str(ranks), sys.executable, "-m", "mpi4py"]
    search = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    environment = _OPEN_MPI | dict(os.environ) | {"PYTHONPATH": search, "MPLBACKEND": "agg"}
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, **options) as process:
        try:
            output, _ = process.communicate(timeout=400)
        finally:
            process.terminate()  # unlike a kill, this lets mpirun end its ranks
    assert process.returncode == 0, output
    return output


def _launcher():
    if importlib.util.find_spec("mpi4py") is None:
        pytest.skip("needs mpi4py")
    for folder in (
        str(Path(sys.executable).parent),
        None,
    ):  # an MPI in this environment is the one that is loaded
        for name in ("mpirun", "mpiexec"):
            if found := shutil.which(name, path=folder):
                return found
    pytest.skip("needs mpirun")
