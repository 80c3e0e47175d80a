"""CPU kernels on disk, and what an edit of numgpu's source does to the keys of both caches."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import numgpu as ng
from numgpu.ops.transfer import ARANGE, Arange
from numgpu.runtime.arrays import view
from numgpu.runtime.cpu import cache, loops
from numgpu.runtime.cpu.device import Cpu

DRIFT = """
import sys, numgpu as ng
p = ng.Particles([0.0, 1.0], 0, 0, 0, 0, 0.75)
p.drift_to(1 / 299_792_458)
print(p.z[1], "numba" in sys.modules)
"""
TABLE = """
import sys, numpy as np, numgpu as ng
from numgpu.runtime.cpu import loops
if sys.argv[2] == "cached":
    loops.compile_kernel = None
padding = np.ones(int(sys.argv[3]))
table = np.array([1.0, 2.0, float(sys.argv[1])])
field = ng.AnalyticField(lambda x, y, z, t: (0, 0, 0, 0, 0, table[int(x)]))
print(field.at(2, 0, 0)[1][2])
try:
    field.at(3, 0, 0)
except IndexError as error:
    print("index 3" in str(error))
"""
KEYS = """
import json
from numgpu.catalog import core_kernels, selffields
from numgpu.runtime.cuda import cache
from numgpu.runtime.cuda.wrapping import for_cuda
kernels = [*core_kernels(), *selffields.covering()]
print(json.dumps({kernel.name: cache.key(for_cuda(kernel), "sm_90") for kernel in kernels}))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMGPU_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def output_of(script, *arguments):
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()


def count_on_a_new_cpu():
    out = np.zeros(3, np.int64)
    Cpu().foreach(ARANGE, 3, Arange(view(out), 5, 2))
    return out.tolist()


@pytest.fixture
def compiled(monkeypatch):
    names, compile_kernel = [], loops.compile_kernel
    monkeypatch.setattr(loops, "compile_kernel", lambda k: names.append(k.name) or compile_kernel(k))
    return names


@pytest.mark.slow
def test_processes_that_start_together_fill_the_cache_and_the_next_needs_no_numba(folder):
    together = [subprocess.Popen([sys.executable, "-c", DRIFT], stdout=subprocess.PIPE) for _ in range(3)]
    assert [float(each.communicate()[0].split()[0]) for each in together] == pytest.approx([0.6] * 3)
    z, imported = output_of(DRIFT)
    assert (float(z), imported) == (pytest.approx(0.6), "False")
    assert {path.suffix for path in folder.iterdir()} == {".o"}


@pytest.mark.slow
def test_a_cached_function_reads_this_processs_table_and_a_changed_table_is_not_stale():
    assert output_of(TABLE, "3", "new", "1") == ["3.0", "True"]
    assert output_of(TABLE, "3", "cached", "77") == ["3.0", "True"]
    assert output_of(TABLE, "4", "new", "1") == ["4.0", "True"]


def test_a_damaged_entry_is_compiled_again(folder, compiled):
    assert count_on_a_new_cpu() == count_on_a_new_cpu() == [5, 7, 9]
    assert compiled == ["arange"]
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert count_on_a_new_cpu() == count_on_a_new_cpu() == [5, 7, 9]
    assert compiled == ["arange"] * 2


def test_another_model_of_cpu_has_its_own_entries(folder, compiled, monkeypatch):
    count_on_a_new_cpu()
    monkeypatch.setattr(cache, "_environment", cache._environment.__wrapped__)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "another")
    assert count_on_a_new_cpu() == [5, 7, 9]
    assert len(compiled) == len(list(folder.iterdir())) == 2


def test_code_that_needs_an_unknown_symbol_is_a_miss(compiled, monkeypatch):
    count_on_a_new_cpu()
    monkeypatch.setattr(cache, "_undefined_symbols", lambda image: {"in_no_library"})
    assert count_on_a_new_cpu() == [5, 7, 9]
    assert len(compiled) == 2


def test_a_folder_that_cannot_be_written_costs_only_a_warning(folder):
    folder.write_text("a file is in the way")
    with pytest.warns(ng.CacheWarning, match="NUMGPU_CACHE_DIR"):
        assert count_on_a_new_cpu() == [5, 7, 9]


@pytest.mark.slow
def test_an_edit_changes_the_keys_of_the_kernels_that_it_touches_and_no_others(tmp_path):
    copy = shutil.copytree(Path(ng.__file__).parent, tmp_path / "numgpu")

    def keys():
        settings = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
        return json.loads(subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path, env=settings))

    def changed_by(file, old, new):
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
        after = keys()
        (copy / file).write_text(text)
        return {name for name in before if before[name] != after[name]}

    before = keys()
    assert None not in before.values()
    assert changed_by("physics/pushers/vay.py", "TWO, epsilon", "ONE, epsilon") == {
        name for name in before if "vay" in name
    }
    assert changed_by("physics/primitives.py", "299_792_458.0", "3e8") >= {"gather_self_field_f8"}
    imported_late = changed_by("selffields/deposit_kernel.py", "@cuda.jit", "@cuda.jit(fastmath=True)")
    assert any("deposit" in name for name in imported_late)
    assert all(name.startswith("space_charge") for name in imported_late)
    assert changed_by("runtime/cuda/refinement.py", "0.375", "0.4") == before.keys()
