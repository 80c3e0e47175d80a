"""The GPU back end at its limits."""

import gc
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.constants import c

import numgpu as ng
from numgpu.ops import transfer
from numgpu.reductions import kernels as reducing
from numgpu.reductions import standard, variance
from numgpu.runtime import choice
from numgpu.runtime.arrays import view
from numgpu.runtime.cuda.wrapping import for_cuda


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_two_threads_at_once(device, put):
    def work(seed):
        data = np.random.default_rng(seed).integers(0, 100, 100_000).astype(float)
        array, p = put(data), ng.Particles(data, 0, 0, 1, 1, 1, device=device)
        for _ in range(200):
            ng.push(p, (0, 0, 0), (0, 0, 0), 2 / c)
            assert ng.sum(array) == data.sum()
        return ng.mean(p.x) - data.mean()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(2))) == pytest.approx([200, 200])


def test_the_cpu_works_after_fork():
    script = """
import multiprocessing, numpy as np, numgpu as ng
a = np.ones(1 << 20)
assert ng.sum(a) == len(a)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(ng.sum, [a]))
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], timeout=120)) == 1 << 20


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("parent", "child"),
    [
        ("ng.bind()", "ng.bind()"),
        ("p = ng.Particles(0, 0, 0, 0, 0, 0, device='cuda')", "ng.sum(p.x)"),
        ("from numba import cuda; cuda.to_device([1.0])", "ng.Particles(0, 0, 0, 0, 0, 0, device='cuda')"),
    ],
)
def test_the_gpu_after_fork_names_spawn(parent, child):
    script = f"""
import os, numgpu as ng
{parent}
if os.fork() == 0:
    try:
        {child}
    except ng.DeviceError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert "spawn" in subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)


@pytest.mark.gpu
def test_the_same_bits_in_a_thousand_runs_and_in_both_variants(rng, monkeypatch):
    data = rng.normal(size=5_000_011) * 10.0 ** rng.integers(-8, 8, 5_000_011)
    array = transfer.copy_to(choice.named("cuda"), view(data)).owner
    results = {(ng.sum(array), ng.var(array), ng.dot(array, array), ng.argmax(array)) for _ in range(1000)}
    assert len(results) == 1

    monkeypatch.setenv("NUMGPU_REDUCE", "shared")
    for module, name in (
        (standard, "_summing"),
        (reducing, "total"),
        (variance, "moments"),
        (reducing, "dot"),
        (reducing, "extreme"),
    ):
        monkeypatch.setattr(module, name, getattr(module, name).__wrapped__)  # kernels not yet bound
    assert for_cuda(reducing.total("f8")).name == "sum_f8_shared"
    assert results == {(ng.sum(array), ng.var(array), ng.dot(array, array), ng.argmax(array))}


@pytest.mark.gpu
@pytest.mark.alone
def test_more_than_two_to_the_31_elements():
    gpu, n = choice.named("cuda"), (1 << 31) + 1000
    if gpu.free_memory() < 21 * n:
        pytest.skip("needs 45 GB on the GPU")
    x, y, z, u = (transfer.filled(gpu, n, value, np.float32).owner for value in (0, 0, 0, 1))
    u[n - 3] = 2
    ng.push_x(x, y, z, u, u, u, u, 1 / c)
    assert (ng.sum(x), ng.argmax(z), ng.min(y)) == (n + 3, n - 3, 1)
    assert ng.var(x) == pytest.approx(9 / n, rel=1e-6)
    inv_gamma = gpu.zeros(n, np.float32)
    ng.push_p(x, y, z, inv_gamma, *[u] * 6, 1.0, 1.0, n, 1e-30)
    assert (ng.argmin(inv_gamma), ng.min(inv_gamma), ng.max(inv_gamma)) == pytest.approx(
        (n - 3, 1 / 7, 0.5), abs=1e-6
    )


@pytest.mark.gpu
@pytest.mark.alone
def test_running_out_of_memory_leaves_the_particles_whole():
    gpu, p = choice.named("cuda"), ng.Particles(np.ones(1 << 24), 0, 0, 0, 0, 0, device="cuda")
    hog = gpu.empty(gpu.free_memory() - (300 << 20), np.uint8)
    with pytest.raises(ng.OutOfMemoryError, match=r"128 MiB \(134,217,728 bytes\) needed"):
        p.copy()
    assert ng.sum(p.x) == len(p)
    del hog
    assert ng.sum(p.copy().x) == len(p)


@pytest.mark.gpu
@pytest.mark.alone
def test_a_hundred_thousand_calls_leave_memory_flat():
    gpu, p = choice.named("cuda"), ng.Particles(np.ones(1000), 0, 0, 1, 1, 1, device="cuda")

    def work(rounds):
        for _ in range(rounds):
            ng.push(p, (1, 0, 0), (0, 0, 1), 1e-12)
            ng.var(p.x)
            ng.sum(p.ux > 0)
            ng.to_numpy(p.uy)
        gc.collect()
        return resident_bytes(), gpu.free_memory()

    (host, free), (host_after, free_after) = work(1000), work(20_000)
    assert host_after - host < 1 << 20
    assert free_after == free


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_every_kernel_is_clean_under_compute_sanitizer(tool):
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("compute-sanitizer is not on PATH")
    # Asking for the current GPU before there is one is an error that numgpu expects.
    options = ["--tool", tool, "--error-exitcode", "9", *["--report-api-errors", "no"] * (tool == "memcheck")]
    command = [sanitizer, *options, sys.executable, "-m", "tests.runtime.every_kernel"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    assert "never launched: []" in result.stdout
    assert re.search("SUMMARY: 0 (errors|hazards)", result.stdout)
