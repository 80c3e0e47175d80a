"""Refuse assignment to what an object was made from, since its kernels would go on with the old value."""

from __future__ import annotations

import functools
import inspect
import reprlib
import sys
from collections.abc import Collection
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar


class Unchanging:
    """Base of classes that read their arguments once. Other attributes are the user's to set."""

    _CACHES: ClassVar[tuple[str, ...]] = ()
    """The attributes that a copy for one setting of a scan makes anew."""

    def _argument_names(self) -> Collection[str]:
        """A class overrides this if the user makes it otherwise than by its constructor's parameters."""
        return _constructor_names(_our_class(self))

    if not TYPE_CHECKING:  # a type checker would take any name for an attribute

        def __setattr__(self, name: str, value: Any) -> None:
            if name[:1] != "_" and _is_ignored(self, name, sys._getframe(1)):
                raise AttributeError(_refusal(self, name, value))
            super().__setattr__(name, value)


def _our_class(obj: Unchanging) -> type:
    return next(cls for cls in type(obj).__mro__ if cls.__module__.startswith("numgpu."))


@functools.cache
def _constructor_names(cls: Any) -> tuple[str, ...]:
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    return tuple(each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))


def _is_ignored(obj: Unchanging, name: str, caller: FrameType) -> bool:
    """A name is a subclass's own if that defines it, or if one of its methods sets it."""
    ours = _our_class(obj)
    if type(obj) is not ours:
        code = caller.f_code
        in_method = code.co_argcount > 0 and caller.f_locals.get(code.co_varnames[0]) is obj
        is_defined = getattr(type(obj), name, ours) is not getattr(ours, name, ours)
        if in_method or is_defined or name in vars(obj):
            return False
    return name in obj._argument_names()


def _refusal(obj: Unchanging, name: str, value: Any) -> str:
    fix = f"make a new one with {name}={reprlib.repr(value)}"
    if name in ("E", "B") and hasattr(obj, "update"):
        fix = f"call its update({name}=...)"
    kind = type(obj).__name__
    return f"{name} cannot be changed once {'a field' if kind[0] == '_' else f'this {kind}'} is made: {fix}"
