"""The derivatives of NumPy's functions, for the slopes of Parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

Partials: TypeAlias = Sequence[Callable[..., Any]]
"""A function's derivative by each argument, from its result and then all its arguments."""

_POWER: Partials = (
    lambda f, a, b: np.where(b == 0, 0.0, b * np.power(a, b - 1)),
    lambda f, a, b: np.where(f == 0, 0.0, f * np.log(a)),
)
_MAGNITUDE: Partials = (lambda f, a: np.copysign(1.0, a),)
_STEPWISE: Partials = (lambda *_: 0.0,) * 2
PARTIALS: dict[np.ufunc, Partials] = {
    np.add: (lambda f, a, b: 1.0, lambda f, a, b: 1.0),
    np.subtract: (lambda f, a, b: 1.0, lambda f, a, b: -1.0),
    np.multiply: (lambda f, a, b: b, lambda f, a, b: a),
    np.divide: (lambda f, a, b: np.divide(1, b), lambda f, a, b: -f / b),
    np.remainder: (lambda f, a, b: 1.0, lambda f, a, b: -(a // b)),
    np.minimum: (lambda f, a, b: a <= b, lambda f, a, b: a > b),
    np.maximum: (lambda f, a, b: a >= b, lambda f, a, b: a < b),
    np.hypot: (lambda f, a, b: a / f, lambda f, a, b: b / f),
    np.arctan2: (lambda f, a, b: b / (a * a + b * b), lambda f, a, b: -a / (a * a + b * b)),
    np.positive: (lambda f, a: 1.0,),
    np.negative: (lambda f, a: -1.0,),
    np.square: (lambda f, a: 2 * a,),
    np.reciprocal: (lambda f, a: -f * f,),
    np.sqrt: (lambda f, a: 0.5 / f,),
    np.cbrt: (lambda f, a: 1 / (3 * f * f),),
    np.exp: (lambda f, a: f,),
    np.exp2: (lambda f, a: f * math.log(2),),
    np.expm1: (lambda f, a: np.exp(a),),
    np.log: (lambda f, a: 1 / a,),
    np.log2: (lambda f, a: 1 / (a * math.log(2)),),
    np.log10: (lambda f, a: 1 / (a * math.log(10)),),
    np.log1p: (lambda f, a: 1 / (1 + a),),
    np.sin: (lambda f, a: np.cos(a),),
    np.cos: (lambda f, a: -np.sin(a),),
    np.tan: (lambda f, a: 1 + f * f,),
    np.arcsin: (lambda f, a: 1 / np.sqrt(1 - a * a),),
    np.arccos: (lambda f, a: -1 / np.sqrt(1 - a * a),),
    np.arctan: (lambda f, a: 1 / (1 + a * a),),
    np.sinh: (lambda f, a: np.cosh(a),),
    np.cosh: (lambda f, a: np.sinh(a),),
    np.tanh: (lambda f, a: np.cosh(a) ** -2,),
    np.arcsinh: (lambda f, a: 1 / np.hypot(a, 1),),
    np.arccosh: (lambda f, a: 1 / np.sqrt(a * a - 1),),
    np.arctanh: (lambda f, a: 1 / (1 - a * a),),
    **dict.fromkeys((np.power, np.float_power), _POWER),
    **dict.fromkeys((np.absolute, np.fabs), _MAGNITUDE),
    **dict.fromkeys((np.radians, np.deg2rad), (lambda f, a: math.pi / 180,)),
    **dict.fromkeys((np.degrees, np.rad2deg), (lambda f, a: 180 / math.pi,)),
    **dict.fromkeys((np.floor_divide, np.floor, np.ceil, np.rint, np.trunc, np.sign), _STEPWISE),
}
