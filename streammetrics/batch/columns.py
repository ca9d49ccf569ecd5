"""One argument, from any array library, as a column that kernels can read.

A column is a contiguous native NumPy array with NaN for nulls, a `Categorical` (text and other objects), or
`ReducedScores`, which stand in for class scores. No framework is imported to tell which.
"""

import contextlib
import functools
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..errors import DataError
from ..kernel import Array, kernel
from .integers import ranked
from .scores import ReducedScores, highest
from .tensors import as_array, is_on_device, is_tensor

Column = Any

NATIVE = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfd")
_EXACT_INTEGERS = 2.0**53


@dataclass(slots=True)
class Categorical:
    """Row `i` holds `names[codes[i]]`. A null is the name `None`; a name need not occur in any row."""

    codes: Array
    names: Sequence[Any]

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        index = {value: code for code, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(index.__getitem__, values), np.int64, len(values))
        return cls(codes, [plain(value) for value in index])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @property
    def ndim(self) -> int:
        return self.codes.ndim

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Categorical":
        return Categorical(np.ascontiguousarray(self.codes[rows]), self.names)

    def reshape(self, *shape: Any) -> "Categorical":
        return Categorical(self.codes.reshape(*shape), self.names)

    def map(self, function: Callable[[Any], Any], dtype: Any) -> Array:
        """`function` of every row, called once a name."""
        return np.array([function(name) for name in self.names], dtype)[self.codes]

    def tolist(self) -> list[Any]:
        return picked(self.names, self.codes)

    def trimmed(self) -> "Categorical":
        """The same rows, without the names that none of them holds."""
        used, codes = ranked(self.codes)
        return self if len(used) == len(self.names) else Categorical(codes, picked(self.names, used))

    def renamed(self, function: Callable[[Any], Any]) -> "Categorical":
        """With `function` of each name in its place. Names that become equal share a code."""
        names = list(map(function, self.names))
        return Categorical(self.codes, names) if len(set(names)) == len(names) else Categorical.of(names)[self.codes]


class _NeedsPreparingError(TypeError):
    """A converter met tensors that are better fetched together, or reduced first. `column` reads them anyway."""


def picked(names: Array | Sequence[Any], places: Array) -> list[Any]:
    """The names at these places, as Python's own values."""
    return names[places].tolist() if isinstance(names, np.ndarray) else list(map(names.__getitem__, places.tolist()))


def plain(value: Any) -> Any:
    """A value as a built-in type, with every library's null as `None`."""
    if type(value) is str:
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if type(value).__name__ == "NAType" or value != value else value


def column(values: Any, argument: str) -> Column:
    """Convert one argument, copying only where its memory cannot be read as it is."""
    try:
        try:
            return converter(type(values))(values)  # type: ignore[arg-type]
        except _NeedsPreparingError:
            return _from_numpy(as_array(values)) if is_tensor(values) else _from_sequence(list(map(to_host, values)))
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{argument} is not an array of numbers or labels: {error}") from None


@functools.cache
def converter(kind: type) -> Callable[[Any], Column]:
    if kind is Categorical:
        return to_host
    if kind is ReducedScores:
        return lambda scores: scores.map(to_host)
    libraries = {base.__module__.partition(".")[0] for base in kind.__mro__}
    known = {"torch": _from_torch, "pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
    for library, convert in known.items():
        if library in libraries:
            return convert
    return _from_sequence if issubclass(kind, list | tuple) else _from_numpy


def _from_numpy(values: Any) -> Column:
    array = values
    if type(values) is not np.ndarray:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if array.dtype in NATIVE and array.flags.carray:
        return array
    kind = array.dtype.kind
    if kind in "OUST":
        items = array.ravel().tolist()
        if items and hasattr(items[0], "__len__") and not isinstance(items[0], str | bytes | tuple):
            if array.ndim == 0:
                raise TypeError(f"it is a {type(values).__name__}")
            return _from_sequence(items)  # a column whose cells are vectors
        if items and hasattr(items[0], "__next__"):
            raise TypeError("it is an iterator; pass a list, or call update for each batch")
        return Categorical.of(items).reshape(array.shape)
    if kind in "cm" or array.dtype.names:
        raise TypeError(f"its dtype is {array.dtype}")
    if kind != "M" and array.dtype.newbyteorder("=") not in NATIVE:  # float16, bfloat16, long double
        array = array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def _from_sequence(values: Any) -> Column:
    if values and isinstance(values[0], str):
        return Categorical.of(values)
    array = None
    if values and type(values[0]) is float:
        with contextlib.suppress(struct.error):  # three times as fast as NumPy, if all are numbers
            array = np.frombuffer(struct.pack(f"{len(values)}d", *values))
    elif values and hasattr(values[0], "detach"):
        if is_on_device(values[0]):
            raise _NeedsPreparingError
        values = [to_host(tensor) for tensor in values]
    array = np.asarray(values) if array is None else array
    # NumPy would silently spell the numbers in a mixed list as text, and round large integers beside a float.
    if array.dtype.kind in "US" or (array.dtype == np.float64 and _may_be_rounded(array.ravel())):
        array = np.asarray(values, object)
    return _from_numpy(array)


@kernel
def _may_be_rounded(values: Array) -> bool:
    large = 0
    for i in range(len(values)):
        large += (abs(values[i]) >= _EXACT_INTEGERS) & (abs(values[i]) < np.inf)
    return large > 0


def _from_torch(tensor: Any) -> Column:
    try:
        array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
    except (TypeError, RuntimeError):  # it is bfloat16, sparse, or on another device
        if not tensor.is_cpu or tensor.ndim > 1:
            raise _NeedsPreparingError from None
        array = as_array(tensor)
    return array if array.dtype in NATIVE and array.flags.carray else _from_numpy(array)


def to_host(values: Column) -> Column:
    """A column or a tensor, with all its values in main memory."""
    if isinstance(values, (np.ndarray, Categorical)):
        return values
    if isinstance(values, ReducedScores):
        raise TypeError("these class scores were reduced, but a formula reads more of them than it declared")
    return as_array(values) if is_tensor(values) else values


def _from_pandas(values: Any) -> Column:
    kind = getattr(values, "dtype", None)
    if kind is None or isinstance(kind, np.dtype) or kind.name.startswith(("period", "interval")):
        return _from_numpy(values.to_numpy() if hasattr(values, "to_numpy") else values)
    if kind.name == "category":  # whose code for a null is -1
        names = [*map(plain, kind.categories), None]
        return Categorical(np.asarray(getattr(values, "array", values).codes, np.int64) % len(names), names)
    import pyarrow

    return _from_arrow(pyarrow.array(values))


def _from_polars(values: Any) -> Column:
    if not hasattr(values, "dtype") or values.dtype.is_float():
        return _from_numpy(values.to_numpy())
    return _from_arrow(values.to_arrow())


def _from_arrow(values: Any) -> Column:
    pa = sys.modules["pyarrow"]
    if isinstance(values, pa.Scalar):
        return _from_numpy(values.as_py())
    if hasattr(values, "columns"):
        return np.column_stack([_from_arrow(part) for part in values.columns])
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    kind, size = values.type, len(values)
    if not size:
        return np.empty(0)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _from_arrow_lists(values)
    if pa.types.is_decimal(kind):
        numbers = _from_arrow(values.cast(pa.string()).cast(pa.float64()))  # by way of text, to round correctly
        return (
            Categorical.of(values.to_pylist()) if _may_be_rounded(numbers) else numbers
        )  # databases keep ids as decimals
    if pa.types.is_timestamp(kind):
        return _arrow_buffer(values, f"M8[{kind.unit}]", np.datetime64("NaT", kind.unit))
    if pa.types.is_floating(kind):
        return _from_numpy(_arrow_buffer(values, f"f{kind.byte_width}", np.nan))
    if pa.types.is_integer(kind) and not values.null_count:
        return _arrow_buffer(values, str(kind))
    if pa.types.is_boolean(kind) and not values.null_count:
        return _arrow_bits(values, 1)
    if pa.types.is_null(kind):
        return np.full(size, np.nan)
    if not pa.types.is_dictionary(kind):
        values = values.dictionary_encode()
    names = values.dictionary.to_pylist()
    names = names if values.dictionary.type == pa.string() else list(map(plain, names))
    codes = _arrow_buffer(values.indices.cast(pa.int64()), "int64", len(names))
    return Categorical(codes, [*names, None] if values.null_count else names)


def _from_arrow_lists(values: Any) -> Column:
    """Equal-length lists as a matrix, with a row of NaN for a null list."""
    present = values.drop_null()
    lengths = _arrow_buffer(present.value_lengths().cast("int64"), "int64")
    if not len(present):
        return np.full(len(values), np.nan)
    if (lengths != lengths[0]).any():
        raise ValueError(f"its rows differ in length, from {lengths.min()} to {lengths.max()}")
    rows = _from_arrow(present.flatten()).reshape(len(present), -1)
    if not values.null_count:
        return rows
    matrix = np.full((len(values), rows.shape[1]), np.nan)
    matrix[_arrow_bits(values, 0)] = rows.map(lambda name: name, float) if isinstance(rows, Categorical) else rows
    return matrix


def _arrow_buffer(values: Any, dtype: str, null: Any = None) -> Array:
    # Arrow's own to_numpy imports pandas, which takes longer than reading a million rows.
    data = np.frombuffer(values.buffers()[1] or b"", dtype, values.offset + len(values))[values.offset :]
    return np.where(_arrow_bits(values, 0), data, null) if values.null_count else data


def _arrow_bits(values: Any, buffer: int) -> Array:
    packed = np.frombuffer(values.buffers()[buffer], np.uint8)[values.offset // 8 :]
    skip = values.offset % 8
    return np.unpackbits(packed, count=skip + len(values), bitorder="little")[skip:].view(bool)


def take(values: Column, rows: Array | slice) -> Column:
    """The given rows of a column, or of a tuple of columns."""
    if values is None:
        return None
    if type(values) is tuple:
        return tuple(take(part, rows) for part in values)
    if type(rows) is not slice and type(values) is np.ndarray:
        return values.take(rows, axis=0, mode="clip")  # the rows are in range, and clipping checks least
    return values[rows]


def missing(values: Column) -> Array:
    """Which entries are NaN or null. `ReducedScores` answer by row."""
    if isinstance(values, Categorical):
        return values.map(lambda name: name is None, bool)
    if isinstance(values, ReducedScores):
        values = values.columns[highest]
    return values != values
