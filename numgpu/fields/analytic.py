"""Fields given by numbers or by a formula."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from numgpu.fields import entrances, formula_entrances
from numgpu.fields.base import Field
from numgpu.fields.extents import SMOOTH, Detail
from numgpu.fields.gradients import by_differences, of_formula, of_uniform
from numgpu.fields.sampler import Gradient, Sampled, Sampler
from numgpu.fields.switches import Switches
from numgpu.numbers import parameter_checks
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec
from numgpu.runtime.device import Device, Record
from numgpu.runtime.records import ParameterVec, Signature, scalar_type, signature_of
from numgpu.runtime.user_code.derivatives import with_derivatives
from numgpu.runtime.user_code.formula import Formula, reads_time
from numgpu.runtime.user_code.program import Program, is_real
from numgpu.surfaces.faces import Face
from numgpu.surfaces.stops import Stop


class UniformField(Field):
    """The same E (V/m) and B (T) everywhere and always."""

    def __init__(self, E: Any = (0.0, 0.0, 0.0), B: Any = (0.0, 0.0, 0.0)) -> None:
        self._values = parameter_checks.vector("E", E), parameter_checks.vector("B", B)

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        return uniform(numbers), Uniform(*self._values)

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        return entrances.uniform(plane, self._values[1])

    def _detail(self) -> Detail:
        return SMOOTH

    def __repr__(self) -> str:
        return "UniformField(E={}, B={})".format(*self._values)


class AnalyticField(Field):
    """A plain Python function `f(x, y, z, t, **parameters) -> (Ex, Ey, Ez, Bx, By, Bz)`, in m, s, V/m and T.

    Parameters are numbers, which arrive as floats, or arrays of any size, which are copied now. The same
    function with other values of them is not compiled again. Globals are read now, and count as part of the
    function. Raises CompileError, with the line at fault, if Numba cannot compile it.
    """

    def __init__(self, f: Callable[..., Any], /, **parameters: Any) -> None:
        from numba import types

        self._formula = Formula(f, parameters, "the field function")
        result = self._formula.program.result
        if not (isinstance(result, types.BaseTuple) and len(result) == 6 and all(map(is_real, result))):
            raise self._formula.program.wrong_result("a tuple (Ex, Ey, Ez, Bx, By, Bz)")

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        formula = self._formula
        return analytic(formula.program, formula.signature(numbers), numbers), formula.arguments(device)

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        return entrances.by_setting(self, plane, formula_entrances.measured, self)

    def _argument_names(self) -> tuple[str, ...]:
        return self._formula.names

    def _switches(self) -> tuple[Stop, ...]:
        traced = self._formula.traced()
        return (Switches(self._formula),) if traced.compares or traced.rounds else ()

    def __repr__(self) -> str:
        return f"AnalyticField({self._formula!r})"


class Uniform(NamedTuple):
    E: ParameterVec
    B: ParameterVec


@jitable
def _sample_uniform(x: Vec, t: Real, field: Uniform, cache: Any) -> Sampled:
    return field.E, field.B, cache


@functools.cache
def uniform(numbers: Numbers) -> Sampler:
    return Sampler(
        "uniform", signature_of(Uniform, numbers), _sample_uniform, differentiate=lambda: of_uniform
    )


@functools.cache
def analytic(program: Program, signature: Signature, numbers: Numbers) -> Sampler:
    function = program.function
    cast = scalar_type(numbers.state)

    @jitable
    def sample(x: Vec, t: Real, parameters: tuple[Any, ...], cache: Any) -> Sampled:
        Ex, Ey, Ez, Bx, By, Bz = function(x[0], x[1], x[2], t, *parameters)
        return (cast(Ex), cast(Ey), cast(Ez)), (cast(Bx), cast(By), cast(Bz)), cache

    def differentiate() -> Gradient:
        differences = by_differences(sampler)
        formula = with_derivatives(program.snapshot, signature)
        return of_formula(formula, differences) if formula else differences

    time_independent = not reads_time(program.snapshot.code)
    sampler = Sampler(
        "analytic",
        signature,
        sample,
        users=(program,),
        differentiate=differentiate,
        time_independent=time_independent,
    )
    return sampler
