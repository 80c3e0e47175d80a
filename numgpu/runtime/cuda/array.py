"""The GPU arrays that numgpu allocates."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from numgpu import pickling
from numgpu.numbers.parameters import Varied, in_place
from numgpu.runtime.arrays import View, dlpack, view
from numgpu.runtime.cuda import assignment, masks, operators, streams
from numgpu.runtime.cuda.memory import Block
from numgpu.runtime.cuda.operands import USE_CUPY

if TYPE_CHECKING:
    from numgpu.runtime.cuda.device import Gpu

_NEED_NO_DATA = (np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.iscomplexobj, np.isrealobj)


def _operator(ufunc: np.ufunc) -> Callable[..., Any]:
    def apply(array: DeviceArray, *other: Any) -> Any:
        if other and isinstance(other[0], Varied):
            return NotImplemented
        return operators.apply(array._gpu, ufunc, array, *other).owner

    return apply


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    """The plain, the reflected and the in-place form."""

    def update(array: DeviceArray, other: Any) -> Any:
        if isinstance(other, Varied):
            return in_place(ufunc, array, other)
        return operators.apply(array._gpu, ufunc, array, other, out=array._target()).owner

    return (
        _operator(ufunc),
        lambda array, other: operators.apply(array._gpu, ufunc, other, array).owner,
        update,
    )


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any) -> NoReturn:
        raise TypeError(f"a numgpu GPU array does not take {what}: {USE_CUPY}")

    return refuse


class DeviceArray:
    """A C-ordered array in GPU memory.

    It has NumPy's elementwise operators, and is indexed by an integer, a slice or a mask. For more, hand it
    to `cupy.asarray`, `torch.from_dlpack`, `jax.numpy.from_dlpack` or a Numba kernel; none of them copies it.
    """

    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]

    __reduce__ = pickling.reduce_values

    _why_read_only: str | None = None

    def __init__(self, gpu: Gpu, block: Block, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int = 0):
        self._gpu = gpu
        self._block = block
        self._offset = offset
        self.shape = shape
        self.dtype = dtype
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    def _numgpu_view(self, name: str) -> View:
        address = self._block.address + self._offset if self.size else 0
        writable = self._why_read_only is None
        return View(
            name, self, address, self.shape, None, self.dtype, self._gpu.gpu, writable, streams.DEFAULT
        )

    def _target(self) -> View:
        """The array, to be written."""
        if self._why_read_only:
            raise ValueError(self._why_read_only)
        return view(self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        with self._gpu.context.current():  # which fails if the memory has gone with the context
            self._block.share()
        return {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (view(self).address, False),
            "strides": None,
            "stream": streams.DEFAULT,
            "version": 3,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._gpu.gpu

    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        place = self.__dlpack_device__() if dl_device is None else tuple(dl_device)
        if place == (dlpack.CPU, 0) and copy is not False:
            return dlpack.give_host_copy(self._gpu.download(view(self)), max_version)
        if place != self.__dlpack_device__():
            raise BufferError(
                f"this array is on GPU {self._gpu.gpu}, and cannot be had on DLPack device {place} with "
                f"copy={copy}: ask for its own device, or for a copy on the CPU"
            )
        lent = self._gpu.holding_copy(view(self), self.dtype) if copy else view(self)
        with self._gpu.context.current():
            lent.owner._block.share()
            if stream is not None and stream > streams.DEFAULT:
                streams.hand_back([stream])
        return dlpack.lend(lent, max_version, copied=bool(copy))

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"this array is on the GPU: {USE_CUPY}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's arrays and scalars come here with their operators, as in `np.float64(2) * array`."""
        if any(map(_takes_ufuncs_on_gpu, (*inputs, *options.get("out", ())))):
            return NotImplemented
        if ufunc in operators.UFUNCS and method == "__call__" and not options:
            return operators.apply(self._gpu, ufunc, *inputs).owner
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        _refusal(f"numpy.{name}" + "".join(f" with {option}=" for option in options))()

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        """Without this, `np.array_equal` would swallow the error of `__array__` and answer False."""
        if function in _NEED_NO_DATA:
            return function.__wrapped__(*args, **options)
        _refusal(f"{function.__module__}.{function.__name__}")()

    def __getattr__(self, name: str) -> Any:
        advice = f": {USE_CUPY}" if hasattr(np.ndarray, name) else ""
        raise AttributeError(f"a numgpu GPU array has no attribute {name!r}{advice}")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, on GPU {self._gpu.gpu})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no axes")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise ValueError("the truth of a GPU array is ambiguous: use numgpu.min or numgpu.max of it")

    def __getitem__(self, index: Any) -> Any:
        part = self._part(index)
        if part is None:
            mask = assignment.mask_for(self._gpu, view(self), index)
            return masks.Selection(self._gpu, view(self), mask).read().owner
        return part if part.shape else self._gpu.download(view(part))[()]

    def __setitem__(self, index: Any, values: Any) -> None:
        whole = self._target()
        part = self._part(index)
        if part is None:
            mask = assignment.mask_for(self._gpu, whole, index)
            assignment.assign_masked(self._gpu, whole, mask, values)
        else:
            assignment.assign(self._gpu, view(part), values)

    def _part(self, index: Any) -> DeviceArray | None:
        """The rows that an integer or a slice without a step stands for, in place. Else None."""
        if index is Ellipsis:
            return self
        rows = range(len(self))
        if isinstance(index, slice) and index.step in (None, 1):
            first, shape = rows[index].start, (len(rows[index]), *self.shape[1:])
        elif isinstance(index, int | np.integer) and not isinstance(index, bool):
            first, shape = rows[operator.index(index)], self.shape[1:]
        else:
            return None
        return self._reshaped(shape, first * math.prod(self.shape[1:]))

    def _reshaped(self, shape: tuple[int, ...], first: int = 0) -> DeviceArray:
        """The elements from `first` on, in place."""
        offset = self._offset + first * self.dtype.itemsize
        part = DeviceArray(self._gpu, self._block, shape, self.dtype, offset)
        part._why_read_only = self._why_read_only
        return part

    __eq__ = _operator(np.equal)
    __ne__ = _operator(np.not_equal)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)

    __neg__ = _operator(np.negative)
    __pos__ = _operator(np.positive)
    __abs__ = _operator(np.absolute)
    __invert__ = _operator(np.invert)

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)

    __matmul__ = __rmatmul__ = _refusal("@")
    __lshift__ = __rlshift__ = _refusal("<<")
    __rshift__ = __rrshift__ = _refusal(">>")
    __divmod__ = __rdivmod__ = _refusal("divmod")


def _takes_ufuncs_on_gpu(operand: Any) -> bool:
    """Whether it is an array such as CuPy's, which reads numgpu's in place, or a scan's."""
    kind = type(operand)
    return issubclass(kind, Varied) or (
        not issubclass(kind, DeviceArray | np.ndarray)
        and hasattr(kind, "__cuda_array_interface__")
        and getattr(kind, "__array_ufunc__", None) is not None
    )
