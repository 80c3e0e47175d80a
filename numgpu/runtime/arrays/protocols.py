"""Read any supported array into a View, without a copy."""

from __future__ import annotations

import copyreg
import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu import units
from numgpu.checks import describe
from numgpu.compat import libcuda
from numgpu.compat.gpus import gpu_in_use
from numgpu.numbers import scanning
from numgpu.numbers.parameters import Varied, as_array
from numgpu.runtime.arrays import dlpack
from numgpu.runtime.arrays.views import UNKNOWN_STREAM, Array, View

Reader = Callable[[Any, str], View]

_NUMBERS = (int, float, np.generic)
_POINTER_DEVICE_ORDINAL = 9
_readers: dict[type, Reader] = {View: lambda array, name: array}


def view(array: Array, name: str = "array") -> View:
    """See `array` where it lies, or raise TypeError if it is no array."""
    reader = _readers.get(type(array))
    if reader is None:
        reader = _readers[type(array)] = _choose_reader(type(array))
    return reader(array, name)


def add_reader(kind: type, reader: Reader) -> None:
    _readers[kind] = reader


# An address means nothing in a pickle or a deep copy, so the copied owner is looked at afresh.
copyreg.pickle(View, lambda array: (view, (array.owner, array.name)))


def view_or_convert(values: Any, name: str = "array", any_unit: bool = False) -> View:
    """Like `view`, for data that is only read: numbers and sequences become NumPy arrays.

    A quantity is converted to the unit that `name` has, or with `any_unit` only has to be in SI.
    """
    if type(values) is np.ndarray and values.dtype.hasobject:
        values = as_array(values)
    reader = _readers.get(type(values), _by_protocol)
    if reader is not _by_protocol and reader is not _quantity:
        return reader(values, name)
    values = _bare(values, name, any_unit)
    if _is_array(values):
        return view(values, name)
    if scanning.current() and isinstance(values := as_array(values), Varied):
        return view(values, name)
    try:
        return _numpy(np.asarray(values), name)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} cannot be read as an array: {error}") from None


def _bare(values: Any, name: str, any_unit: bool) -> Any:
    """Without the units and masks that `np.asarray` would drop, also from the items of a list."""
    if isinstance(values, list | tuple):
        if all(issubclass(kind, _NUMBERS) for kind in set(map(type, values))):
            return values
        return [_bare(item, name, any_unit) for item in values]
    if isinstance(values, np.ma.MaskedArray):
        _masked(values, name)
    if units.library_of(type(values)):
        bare = units.in_si(name, values, None if any_unit else units.unit_of(name))
        return _bare(bare, name, any_unit)
    return values


def never_moves(array: Array) -> bool:
    """Whether this object stands for the same writable memory all its life, on no stream of its own."""
    return _readers.get(type(array)) is _cupy or hasattr(array, "_numgpu_view")


def _is_array(values: Any) -> bool:
    return not isinstance(values, np.generic) and (
        hasattr(values, "__dlpack__") or hasattr(values, "__cuda_array_interface__")
    )


def _choose_reader(kind: type) -> Reader:
    """CuPy and PyTorch are asked directly, which is several times quicker than their protocols."""
    if kind is np.ndarray:
        return _numpy
    if hasattr(kind, "_numgpu_view"):
        return kind._numgpu_view
    bases = {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__}
    for base, reader in (("cupy.ndarray", _cupy), ("torch.Tensor", _torch), ("numpy.MaskedArray", _masked)):
        if base in bases:
            return reader
    if any(base.startswith(("jax.", "jaxlib.")) for base in bases):
        return _immutable
    return _quantity if units.library_of(kind) else _by_protocol


def _quantity(array: Any, name: str) -> View:
    return view(units.in_si(name, array, units.unit_of(name), convert=False), name)


def _masked(array: Any, name: str) -> View:
    raise TypeError(f"{name} is a masked array, whose mask would be ignored: pass {name}.compressed()")


def _numpy(array: np.ndarray[Any, Any], name: str) -> View:
    address, read_only = array.__array_interface__["data"]
    return View(name, array, address, array.shape, array.strides, array.dtype, None, not read_only)


def _cupy(array: Any, name: str) -> View:
    data = array.data
    return View(name, array, data.ptr, array.shape, array.strides, array.dtype, data.device_id)


def _torch(tensor: Any, name: str) -> View:
    try:
        dtype = np.dtype(str(tensor.dtype)[len("torch.") :])
    except TypeError:
        raise TypeError(f"{name} has dtype {tensor.dtype}: convert it with .float() or .double()") from None
    if tensor.is_cuda and not tensor.is_neg():
        strides = tuple([stride * dtype.itemsize for stride in tensor.stride()])
        seen = View(name, tensor, tensor.data_ptr(), tuple(tensor.shape), strides, dtype, tensor.get_device())
    else:
        seen = _numpy(tensor.detach().numpy(), name)
    seen.writable = not tensor.requires_grad  # autograd would not see the change
    return seen


def _immutable(array: Any, name: str) -> View:
    seen = _by_dlpack(array, name)
    seen.writable = False
    return seen


def _by_protocol(array: Any, name: str) -> View:
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is not None and (interface.get("version", 0) >= 3 or not hasattr(array, "__dlpack__")):
        return _by_interface(array, interface, name)
    if isinstance(array, np.ndarray):
        return _numpy(np.asarray(array), name)
    if not _is_array(array):
        raise TypeError(f"{name} must be a NumPy, Numba, CuPy, PyTorch or JAX array, not {describe(array)}")
    return _by_dlpack(array, name)


def _by_interface(array: Any, interface: dict[str, Any], name: str) -> View:
    if interface.get("mask") is not None:
        _masked(array, name)
    address, read_only = interface["data"]
    if address:
        gpu = libcuda.query(
            "cuPointerGetAttribute", ctypes.c_int, _POINTER_DEVICE_ORDINAL, ctypes.c_uint64(address)
        )
    else:  # an empty array has no memory to ask about
        gpu = gpu_in_use()
    strides = interface.get("strides")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V":  # the interface need not name a record's fields
        dtype = getattr(array, "dtype", dtype)
    return View(
        name,
        array,
        address or 0,
        tuple(interface["shape"]),
        strides and tuple(strides),
        dtype,
        gpu,
        not read_only,
        _stream_of(array, interface),
    )


def _stream_of(array: Any, interface: dict[str, Any]) -> int | None:
    """With no stream named, nothing is pending, but the producer might reuse the memory under a kernel.

    Numba names none for its default stream, which is numgpu's too. Its mapped and managed arrays are NumPy
    arrays as well, which the host may read as soon as the call returns.
    """
    on_default = type(array).__module__.startswith("numba.") and not isinstance(array, np.ndarray)
    return interface.get("stream") or (None if on_default else UNKNOWN_STREAM)


def _by_dlpack(array: Any, name: str) -> View:
    if array.__dlpack_device__()[0] in dlpack.HOST:
        return _numpy(np.from_dlpack(array), name)
    return dlpack.borrow(array, name)
