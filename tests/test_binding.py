import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import numgpu as ng
from numgpu.errors import DeviceError
from numgpu.runtime.cuda import compiler, gpus
from tests.compat.support import new_compiler

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICKSTART = str(EXAMPLES / "quickstart.py")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def python(*arguments, **settings):
    return subprocess.run(
        [sys.executable, *arguments], env={**os.environ, **settings}, capture_output=True, text=True
    )


def test_a_bare_import_loads_nothing_heavy():
    script = """
import numgpu, sys
print({"numba", "numpy"} & set(sys.modules), "libcuda" in open("/proc/self/maps").read())
"""
    assert python("-c", script).stdout == "set() False\n"


def test_every_public_name_has_a_docstring():
    assert [name for name in ng.__all__ if not getattr(ng, name).__doc__] == []


def test_cuda_raises_without_a_gpu_and_auto_takes_the_cpu():
    result = python("-c", "import numgpu as ng; print(ng.bind('auto').device); ng.bind('cuda')", **NO_GPU)
    assert result.stdout == "cpu\n"
    assert re.search("DeviceError: no usable GPU.*CUDA_VISIBLE_DEVICES=''.*numgpu doctor", result.stderr)


def test_auto_reports_a_gpu_that_is_there_but_unusable(monkeypatch):
    def broken():
        raise DeviceError("no usable GPU: the driver is being updated")

    monkeypatch.setattr(gpus, "count", broken)
    monkeypatch.setattr(gpus, "_default", None)
    monkeypatch.setattr("numgpu.compat.hardware.gpu_present", lambda: True)
    with pytest.raises(DeviceError, match="being updated"):
        ng.bind("auto")


def test_binding_at_import_fails_at_import_and_spares_the_commands():
    assert "DeviceError" in python("-c", "import numgpu", NUMGPU_BIND="import", **NO_GPU).stderr
    assert "NUMGPU_BIND='yes' is unknown" in python("-c", "import numgpu", NUMGPU_BIND="yes").stderr
    assert (
        python("-m", "numgpu", "pin", "--driver-cuda", "12.2", NUMGPU_BIND="import", **NO_GPU).returncode == 0
    )


@pytest.mark.gpu
def test_binding_at_import_opens_the_gpu():
    script = "import numgpu; from numgpu.runtime.cuda import gpus; print(len(gpus.opened()))"
    assert python("-c", script, NUMGPU_BIND="import").stdout == "1\n"


@pytest.mark.gpu
def test_nothing_compiles_after_bind(monkeypatch):
    ng.bind()
    monkeypatch.setattr(compiler, "build", None)
    monkeypatch.setattr("numgpu.runtime.cuda.cache.read", None)
    for dtype in (np.float64, np.float32):
        p = ng.Particles(np.ones(9), 0, 0, 0, 0, 0, device="cuda", dtype=dtype)
        for pusher in ("boris", "vay", "higuera-cary"):
            ng.push(p, (0, 0, 0), (0, 0, 1), 1e-12, pusher)
        assert (ng.sum(p.x), ng.var(p.x, p.weight), ng.argmax(p.id), ng.dot(p.id, p.id)) == (9, 0, 8, 204)


@pytest.mark.gpu
def test_the_example_with_a_libnvvm_too_new_for_the_driver(tmp_path):
    too_new = new_compiler()
    arguments = (QUICKSTART, "--particles", "100000", "--device", "cuda")
    matched = python(*arguments)
    for _ in ("cold", "from the cache"):
        repaired = python(*arguments, **too_new, NUMGPU_CACHE_DIR=str(tmp_path))
        if repaired.returncode == 0 and "repaired" not in repaired.stdout:
            pytest.skip("this driver takes the new libnvvm's PTX")
        assert repaired.stderr.count("RepairWarning") == 1
        assert repaired.stdout.splitlines()[-2:] == matched.stdout.splitlines()[-2:]


@pytest.mark.gpu
def test_the_radiograph_is_the_same_picture_with_a_libnvvm_too_new_for_the_driver(tmp_path):
    pytest.importorskip("matplotlib")
    too_new = new_compiler()
    arguments = (str(EXAMPLES / "radiograph.py"), "--particles", "40000", "--nodes", "48", "--figure")
    python(*arguments, tmp_path / "matched.png").check_returncode()
    repaired = python(*arguments, tmp_path / "repaired.png", **too_new)
    repaired.check_returncode()
    if "repaired" not in repaired.stdout:
        pytest.skip("this driver takes the new libnvvm's PTX")
    assert (tmp_path / "repaired.png").read_bytes() == (tmp_path / "matched.png").read_bytes()
