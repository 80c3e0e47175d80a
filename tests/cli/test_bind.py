"""`numgpu bind job.py` on a login node."""

import os
import subprocess
import sys

import pytest

from numgpu.compat import hardware
from numgpu.compat.libraries import find_library
from tests.compat.support import numgpu, python
from tests.rehearsal.support import Cluster

pytestmark = pytest.mark.skipif(find_library("nvvm") is None, reason="needs a CUDA toolkit")

JOB = """
import sys
import numpy as np
from numba import cuda
import numgpu as ng

@cuda.jit("float64(float64)", device=True)
def twice(x):
    return 2 * x

@ng.eager
@cuda.jit("void(float64[::1], float64[::1])")
def kick(u, by):
    u[cuda.grid(1)] += twice(by[0])

def lens(x, y, z, t, k):
    return 0, 0, 0, k * y, k * x, 0

steps = int(sys.argv[1])
largest = ng.reduction(max, 0.0, map=abs)
p = ng.gaussian_beam(1 << 18, gamma=10, emittance=1e-6, beta=1, sigma_z=1e-3, device="cuda")
grid = ng.Grid((9, 9, 9), 1e-3, (-4e-3,) * 3)
tracker = ng.Tracker(p, ng.AnalyticField(lens, k=0.1), 1e-12, steps, record=[0], every=steps)
kick[1, 32](p.ux, cuda.to_device(np.full(1, 1e-6)))
tracker.run()
ng.track(p, ng.GridField(grid, B=(0, 0, 1), order=2, outside="periodic"), 1e-12, 20, stats=True)
ng.histogram(p.x, 20, weights=p.weight), ng.deposit_charge(p, grid, outside="periodic")
print(len(p[p.x > 0]), largest(p.x), ng.slice_stats(ng.sort_by_cell(p, grid), 3).count.sum())
few = p[:100]

def passed(k):
    pipe = ng.Cylinder((0, 0, 0), (0, 0, 1), k, outside=True)
    run = ng.track(few.copy(), ng.AnalyticField(lens, k=k), 1e-12, 5000, stop=pipe)
    return run.stopped, ng.beam_stats(few[few.x < k])

ng.scan(passed, [1e-4, 2e-4])
print(ng.bind().compiled)
open("result.txt", "w").write("done")
"""


@pytest.fixture
def cluster(tmp_path_factory):
    return Cluster(tmp_path_factory)


@pytest.fixture
def bind(cluster):
    return cluster.bind


@pytest.mark.slow
def test_the_steps_are_not_taken_and_no_result_is_written(bind, cluster):
    (cluster.folder / "result.txt").write_text("last week's")
    status, report = bind(JOB, str(10**12), "--json")
    assert (status, report["script"]["uncached"]) == (0, []), report
    assert report["script"]["ended"] is None
    assert (cluster.folder / "result.txt").read_text() == "last week's"
    assert bind(JOB, "5")[1]["compiled"] == 0
    assert bind(JOB.replace("2 * x", "3 * x").replace("k * y", "-k * y"), "5")[1]["compiled"] == 3


BEAM = """
import numgpu as ng
p = ng.gaussian_beam(100, gamma=10, emittance=1e-6, beta=1, sigma_z=1e-3, device="cuda")
screen = ng.Plane((0, 0, 0.1), (0, 0, 1))
"""
DIAGNOSTICS = """
ng.slice_stats(p, 3, along="t"), ng.slice_stats(p, 3), p.kinetic_energy
"""


@pytest.mark.slow
@pytest.mark.thorough
def test_what_is_done_with_a_screen_is_cached_though_no_particle_has_reached_it(bind):
    empty = "p = ng.track(p, ng.UniformField(), 1e-11, 100, screens=screen).screens[0]"
    filled = "p.time_offset = p.z / 3e8; p.plane = screen"
    assert bind(BEAM + empty + DIAGNOSTICS)[1]["script"]["ended"] is None
    report = bind(BEAM + filled + DIAGNOSTICS)[1]
    assert (report["script"]["ended"], report["compiled"]) == (None, 0)


@pytest.mark.gpu
def test_the_job_then_compiles_nothing(bind, cluster):
    assert bind(JOB, "1000")[1]["script"]["ended"] is None
    job = python("job.py", "1000", cwd=cluster.folder, env=cluster.settings)
    assert job.returncode == 0, job.stderr
    assert job.stdout.split()[-2:] == [str(1 << 18), "0"]


START = "import numgpu as ng\np = ng.Particles(0, 0, 0, 0, 0, 1, device='cuda')\n"
STEP = "ng.push(p, (0, 0, 0), (0, 0, 0), 1e-9)\n"
BAD_KERNEL = "from numba import cuda\nng.eager('void(float64)')(cuda.jit(lambda a: a[0]))"
DRIVER = "import ctypes; ctypes.CDLL('libcuda.so.0')"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "status", "ended"),
    [
        (f"while p.z[0] < 1:\n    {STEP}", 0, "at line 4: 10,001 steps needed no new kernel"),
        (f"while 1:\n    try: {STEP}    except: pass", 0, "at line 4: 10,001 steps needed no new kernel"),
        ("import os; os.execlp('true', 'true')", 1, "at line 3: it runs true in its own place"),
        ("srun python job.py", 1, "because it is no valid Python"),
        (
            "raise OSError('cuInit') from type('_RemoteTraceback', (Exception,), {})()",
            1,
            "at line 3: a worker",
        ),
        (DRIVER, 1, "at line 3: ctypes.__init__ needs a real GPU, and numgpu bind has no stand-in for it"),
        ("import os; os.abort()", 1, "when its process was killed (Aborted)"),
        (f"{STEP}assert p.z[0] > 1", 0, "at line 4: AssertionError (its steps were left out"),
        ("open('missing.h5')", 1, "at line 3: FileNotFoundError"),
        (STEP + BAD_KERNEL, 1, "at line 5: TypingError"),
    ],
)
def test_where_and_why_a_script_is_left(bind, script, status, ended):
    found, report = bind(START + script)
    assert found == status
    assert report["script"]["ended"].startswith(ended)


@pytest.mark.slow
def test_a_question_that_nobody_sees_is_not_waited_for(cluster):
    (cluster.folder / "job.py").write_text("input('Overwrite? ')")
    command = [sys.executable, "-m", "numgpu", "bind", "--arch", cluster.arch, "job.py"]
    keyboard, terminal = os.openpty()
    with open(keyboard), open(terminal) as stdin:
        environment = {**os.environ, **cluster.settings, "PYTHONPATH": os.pathsep.join(sys.path)}
        done = subprocess.run(
            command, cwd=cluster.folder, env=environment, stdin=stdin, capture_output=True, timeout=600
        )
    assert b"job.py failed at line 1: EOFError" in done.stdout


SET_UP = """
import ctypes, os, shutil, subprocess
shutil.rmtree("diags"); os.makedirs("diags")
log = open("log", "w")
subprocess.run(["rm", "results.csv"], check=True)
assert ctypes.CDLL(None).truncate(os.environb[b"NUMGPU_CACHE_DIR"] + b"/notes", 0) == 0
open(os.environ["NUMGPU_CACHE_DIR"] + "/" + 40 * "0" + ".o", "w").write("no entry")
print(ng.reduction(max, 0.0, map=lambda x: x + 0.125)(p.x), file=log, flush=True)
os._exit(0)
"""


@pytest.mark.slow
def test_a_set_up_that_clears_its_output_loses_nothing_and_is_cached(bind, cluster):
    (cluster.folder / "diags").mkdir()
    files = [cluster.folder / name for name in ("diags/old.h5", "log", "results.csv")]
    files.append(cluster.cache / "notes")
    for file in files:
        file.write_text("last week's")
    status, report = bind(START + SET_UP)
    assert (status, report["script"]["ended"]) == (0, None)
    assert report["compiled"] > 0
    assert {file.read_text() for file in files} == {"last week's"}
    assert not (cluster.cache / (40 * "0" + ".o")).exists()
    assert bind(START + SET_UP)[1]["compiled"] == 0


def test_without_a_sandbox_the_script_is_not_run(cluster):
    (cluster.folder / "job.py").write_text("open('ran', 'w')")
    code = "import sys; from numgpu import cli; from numgpu.sandbox import calls; calls.MACHINES = ('other',)"
    done = python(
        "-c", f"{code}; sys.exit(cli.main())", "bind", "--arch", "8.0", "job.py", cwd=cluster.folder
    )
    assert done.returncode == 1
    assert "job.py was not run, since nothing here would keep it from changing your files" in done.stderr
    assert not (cluster.folder / "ran").exists()


@pytest.mark.skipif(hardware.gpu_present(), reason="needs a machine without a GPU")
def test_a_login_node_is_asked_for_the_architecture_and_not_for_a_driver():
    done = numgpu("bind")
    assert done.returncode == 1
    assert done.stderr.endswith("no GPU, so name the job's, as in: numgpu bind --arch sm_90\n")
