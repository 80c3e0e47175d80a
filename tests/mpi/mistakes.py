"""What each of two ranks does: `mistakes.py FOLDER`. No mistake hangs, loses particles or gives a number."""

import copy
import operator
import sys
from pathlib import Path
from unittest import mock

import matplotlib.figure
import numpy as np
import pytest
from mpi4py import MPI

import numgpu as ng
from numgpu.ops import ranks
from numgpu.particles import columns_of
from numgpu.tracking.host import phasing

comm, folder = MPI.COMM_WORLD, Path(sys.argv[1])
rank = comm.rank
FIELD = ng.UniformField(B=(0, 0, 1))
GRID = ng.Grid((4, 4, 4), 1.0, (-2, -2, -2))
whole = ng.Particles(*np.random.default_rng(1).normal(0, 1e-3, (5, 40)), 1.0)
p = ng.mpi.split(whole, comm)
stored = ng.io.write_particles(folder / "whole_1.h5", p, comm=comm)


def drawn(*arguments, **options):
    return ng.plot.spectrum(*arguments, ax=matplotlib.figure.Figure().subplots(), **options)


def either(first, second):
    return second if rank else first


def check_arguments_that_differ():
    other = ng.io.write_particles(folder / "other.h5", p, comm=comm)
    new = folder / "new.h5"
    for name, call, arguments, options in [
        ("the call", either(ng.min, ng.max), [p.x], {}),
        ("unsigned", ng.max, [p.id.astype(either("u8", "i8"))], {}),
        ("weights", ng.mean, [p.x, either(None, p.weight)], {}),
        ("ddof, which is 0.0 and 1.0", ng.var, [p.x], {"ddof": rank}),
        ("combine", ng.reduction(either(max, operator.add), 0.0), [p.x], {}),
        ("bins or range", ng.histogram, [p.x, 3 + rank], {}),
        ("weights", ng.histogram, [p.x], {"weights": either(None, p.weight)}),
        ("reproducible", ng.histogram2d, [p.x, p.y], {"reproducible": rank}),
        ("include_stopped", ng.beam_stats, [p], {"include_stopped": rank}),
        ("ddof", ng.beam_stats, [p], {"ddof": rank}),
        ("a range", ng.slice_stats, [p], {"range": either(None, (0, 1))}),
        ("include_stopped", ng.slice_stats, [p], {"include_stopped": rank}),
        ("ddof", ng.slice_stats, [p], {"ddof": rank}),
        ("outside", ng.deposit_charge, [p, GRID], {"outside": either("zero", "periodic")}),
        ("include_stopped", ng.deposit_charge, [p, GRID], {"include_stopped": rank}),
        ("cathode", ng.self_field, [p], {"cathode": -1.0 - rank}),
        ("stats", ng.track, [p, FIELD, 1e-12, 2], {"stats": rank}),
        ("steps", ng.track, [p, FIELD, 1e-12, 2 + rank], {"stats": True}),
        ("dt", ng.track, [p, FIELD, either(1e-12, 2e-12), 2], {"stats": True}),
        ("every", ng.track, [p, FIELD, 1e-12, 2], {"stats": True, "every": 1 + rank}),
        ("stop", p.at_stop, [rank], {}),
        ("quantities", drawn, [p, either("x", "y")], {}),
        ("a range", drawn, [p], {"range": either(None, (0, 1))}),
        ("plane", drawn, [p], {"plane": either(None, ng.Plane((0, 0, 0), (1, 0, 0)))}),
        ("path", ng.io.read_particles, [either(stored, other)], {}),
        ("dtype", ng.io.read_particles, [stored], {"dtype": either("f8", "f4")}),
        ("assume", ng.io.read_particles, [stored], {"assume": either(None, ng.proton)}),
        ("path", ng.io.write_particles, [folder / f"{rank}.h5", p], {}),
        ("species", ng.io.write_particles, [new, p, either("a", "b")], {}),
        ("iteration", ng.io.write_particles, [new, p], {"iteration": rank}),
        ("overwrite", ng.io.write_particles, [new, p], {"overwrite": rank}),
    ]:
        with pytest.raises(ValueError, match=f"ranks 0 and 1 differ in .*{name}"):
            call(*arguments, **options, comm=comm)
    assert not new.exists()
    with pytest.raises(ValueError, match="different particles"):
        ng.mpi.split(ng.Particles(0, 0, 0, 0, 0, 0, either(ng.electron, ng.proton)), comm)


def check_arguments_that_are_bad_on_one_rank():
    for call, arguments, options in [
        (ng.dot, [either(p.x, np.eye(2))] * 2, {}),
        (ng.var, [p.x], {"ddof": either(0, np.nan)}),
        (ng.reduction(max, 0.0), [p.x] * (1 + rank), {}),
        (ng.deposit_current, [p, GRID], {"staggering": either("yee", "Yea")}),
    ]:
        with pytest.raises((TypeError, ValueError), match="on rank 1, host"):
            call(*arguments, **options, comm=comm)


def check_what_may_differ():
    """Without statistics or space charge the runs need not match, though only one has a function to guard."""
    guarded = ng.AnalyticField(lambda x, y, z, t, B: (0, 0, 0, 0, 0, B[int(z)]), B=np.ones(2))
    ng.track(p.copy(), either(FIELD, guarded), 1e-12, 1 + rank, comm=comm)
    assert ng.sum(p.id, out=either(np.zeros(1, int), None), comm=comm) == 39 * 40 / 2


def check_shares_without_comm():
    renumbered = whole.copy()
    ng.mpi.renumber(renumbered, comm)
    scattered = ng.mpi.split(None if rank else whole, comm)
    centres = ng.GuidingCentres.from_particles(p, FIELD)
    shares = [p, renumbered, scattered, ng.io.read_particles(stored, comm=comm), p[:0], copy.deepcopy(p)]
    for share in [*shares, ng.concatenate([whole, p]), centres]:
        with pytest.raises(ValueError, match=rf"rank {rank}'s share.*only one share: pass comm="):
            ng.io.write_particles(folder / "end.h5", share)
    with pytest.raises(ValueError, match="space charge would be that of this share"):
        ng.track(p, FIELD, 1e-12, 1, space_charge=ng.SpaceCharge())
    with pytest.raises(ValueError, match="space charge would be that of this share"):
        ng.self_field(p)
    with pytest.raises(either(ValueError, FileExistsError), match="share"):
        ng.io.write_particles(stored, p)  # whose name happens to have a 1
    assert len(ng.io.read_particles(stored)) == 40

    for _ in range(2):
        own = ng.io.write_particles(folder / f"last_{rank}.h5", p)
        named = ng.io.write_particles(folder / either("left.h5", "right.h5"), p, comm=MPI.COMM_SELF)
    assert len(ng.io.read_particles(own)) == len(ng.io.read_particles(named)) == 20
    comm.Barrier()
    with pytest.raises(FileExistsError, match="another rank's share"):
        ng.io.write_particles(folder / either("right.h5", "left.h5"), p, comm=MPI.COMM_SELF)
    gathered = comm.gather(p)
    if gathered:
        assert (
            len(ng.io.read_particles(ng.io.write_particles(folder / "end.h5", ng.concatenate(gathered))))
            == 40
        )


def check_a_restart_from_each_ranks_file():
    files = [folder / f"last_{each}.h5" for each in (0, 1)]
    with pytest.raises(ValueError, match="space charge would be that of this share"):
        ng.self_field(ng.io.read_particles(files[rank]))
    assert not columns_of(ng.io.read_particles(files[rank], comm=MPI.COMM_SELF)).share
    assert not columns_of(ng.concatenate(map(ng.io.read_particles, files))).share


def check_a_whole_beam_on_every_rank():
    for call, arguments, options in [
        (ng.io.write_particles, [folder / "twice.h5", whole], {}),
        (ng.self_field, [whole], {}),
        (ng.track, [whole, FIELD, 1e-12, 1], {"space_charge": ng.SpaceCharge()}),
    ]:
        with pytest.raises(ValueError, match="all 2 ranks hold the same particles"):
            call(*arguments, **options, comm=comm)
    ng.mpi.renumber(alike := whole.copy(), comm)
    assert len(ng.io.read_particles(ng.io.write_particles(folder / "twice.h5", alike, comm=comm))) == 80


def check_calls_that_differ():
    with pytest.raises(RuntimeError, match="are in different calls"):
        ng.sum(p.x, comm=comm) if rank else ng.io.write_particles(folder / "new.h5", p, comm=comm)


def check_autophase():
    for name, crest, z in (("z", 1.0, 1.0 + rank), ("make_cavity", float(rank), 1.0)):
        with (
            mock.patch.object(phasing, "_crest", return_value=crest),
            pytest.raises(ValueError, match=f"differ in {name}"),
        ):
            ng.autophase(lambda phase: FIELD, p, z=z, comm=comm)
    with pytest.raises(TypeError, match=r"on rank \d.*make_cavity must be a function"):
        ng.autophase(None, p, comm=comm)


def check_large_sums_go_in_pieces():
    """MPI refuses a message of 2 GiB, which here is 24 numbers."""

    class Limited(MPI.Intracomm):
        def alltoall(self, parts):
            assert sum(part.size for part in parts) < 24
            return super().alltoall(parts)

    assert 8 * ranks.PIECE < 2**31
    with mock.patch.object(ranks, "PIECE", 23):
        found = ng.deposit_charge(p, GRID, comm=Limited(comm))
    np.testing.assert_allclose(found, ng.deposit_charge(whole, GRID), rtol=1e-12)


check_arguments_that_differ()
check_arguments_that_are_bad_on_one_rank()
check_what_may_differ()
check_shares_without_comm()
check_a_restart_from_each_ranks_file()
check_a_whole_beam_on_every_rank()
check_calls_that_differ()
check_autophase()
check_large_sums_go_in_pieces()
print(f"rank {rank} passed", flush=True)
