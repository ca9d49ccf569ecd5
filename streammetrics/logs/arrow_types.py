"""Arrow's many types, reduced to the few that the rest of the package reads: numbers, text, times and lists."""

import contextlib
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch.columns import column
from ..errors import DataError
from ..kernel import Array
from .parsed import Role
from .values import as_text, holds_lists

SPARK_VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)
"""A dense vector has type 1 and only values. A sparse one has type 0, and the values that are not zero."""

MOST_VECTOR_CELLS = 1 << 27
_BINARY = (pa.binary(), pa.large_binary())


def is_spark_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == {field.name for field in SPARK_VECTOR}


def child(values: Any, name: str) -> Any:
    """A field of a column of structs, null where the struct is."""
    return values.flatten()[values.type.get_field_index(name)]


def simplified(values: Any, role: Role, extension: str = "") -> Any:
    """An array in a type that serves its role, or a `TypeError`. `extension` names a type that Arrow did not know."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        if sum(length > 1 for length in getattr(kind, "shape", ())) > 1:
            raise TypeError
        return simplified(values.storage, role, kind.extension_name)
    if pa.types.is_dictionary(kind):
        names = simplified(values.dictionary, role, extension)
        if names.type != pa.string():
            return names.take(values.indices)
        return values if kind.value_type == pa.string() else pa.DictionaryArray.from_arrays(values.indices, names)
    if pa.types.is_run_end_encoded(kind):
        return simplified(pc.run_end_decode(values), role, extension)
    if extension == "arrow.uuid":
        return _spelled(values, lambda cell: str(uuid.UUID(bytes=cell)))
    if extension == "arrow.bool8":
        return values.cast(pa.bool_())
    if extension == "arrow.timestamp_with_offset":
        return simplified(child(values, "timestamp"), role)
    if extension == "arrow.variable_shape_tensor" and kind.field("shape").type.list_size == 1:
        return simplified(child(values, "data"), role)
    if extension == "pandas.period" and role == "time":  # a count of months or weeks, which would pass for steps
        raise TypeError
    if is_spark_vector(kind):
        return simplified(dense_vectors(values), role)
    if holds_lists(values):
        return _lists(values, role)
    return _scalars(values, role)


def _scalars(values: Any, role: Role) -> Any:
    kind, types = values.type, pa.types
    if types.is_decimal(kind):  # an id may have more digits than a float
        return values if role == "number" else _spelled(values.cast(pa.string()), _decimal_text)
    if role == "key" and kind == pa.float32():  # so that 0.1 is the key 0.1, as in text
        return values.cast(pa.string()).cast(pa.float64())
    if types.is_integer(kind) or types.is_floating(kind) or kind in (pa.bool_(), pa.string(), pa.null()):
        return values
    if kind in (pa.string_view(), pa.binary_view(), pa.large_string(), *_BINARY) or types.is_fixed_size_binary(kind):
        # Older versions of Arrow have no cast from views.
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return values.cast(pa.string())
        return pa.array([_decoded(cell) for cell in values.to_pylist()], pa.string())
    if role != "number" and (types.is_timestamp(kind) or types.is_date(kind)):
        return values
    if role in ("key", "label") and types.is_time(kind):
        return _spelled(values.cast(pa.time64("us"), safe=False), str)
    if role in ("key", "label") and types.is_duration(kind):
        return _spelled(values.cast(pa.duration("us"), safe=False), str)
    raise TypeError


def _decimal_text(text: str) -> str | None:
    return as_text(Decimal(text))


def _decoded(cell: str | bytes | None) -> str | None:
    """Older writers keep text as bare bytes. Other bytes, such as a hash, are spelled in hexadecimal."""
    if not isinstance(cell, bytes):
        return cell
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def _spelled(values: Any, spell: Callable[[Any], str | None]) -> Any:
    coded = values.dictionary_encode()
    return pa.array([spell(cell) for cell in coded.dictionary.to_pylist()], pa.string()).take(coded.indices)


def _lists(values: Any, role: Role) -> Any:
    kind = values.type
    if role in ("key", "time") or pa.types.is_map(kind):
        raise TypeError
    is_view = pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)
    if not is_view and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        return values
    items = simplified(values.flatten(), "number")
    if holds_lists(items):
        raise TypeError
    return _lists_of(items, _lengths(values))


def _lengths(lists: Any) -> Array:
    """The length of each list, or 0 for a null."""
    return _integers(pc.list_value_length(lists))


def _integers(values: Any) -> Array:
    return np.nan_to_num(column(values.cast(pa.float64()), "the column")).astype(np.int64)


def _lists_of(items: Any, lengths: Array) -> Any:
    return pa.LargeListArray.from_arrays(pa.array(np.concatenate([[0], lengths.cumsum()])), items)


def dense_vectors(vectors: Any) -> Any:
    """Spark's vectors as lists."""
    values = child(vectors, "values")
    sparse = (_integers(child(vectors, "type")) == 0) & (_integers(child(vectors, "size")) > 0)
    if not sparse.any():
        return values
    stored, indices = _lengths(values), child(vectors, "indices").filter(pa.array(sparse))
    sizes = np.where(sparse, _integers(child(vectors, "size")), stored)
    if sizes.sum() > MOST_VECTOR_CELLS:
        raise DataError(f"sparse vectors of {sizes.max():,} numbers are too long to be read as scores")
    rows = np.repeat(np.arange(len(sizes)), stored)
    places = np.arange(len(rows)) - (stored.cumsum() - stored)[rows]
    if (_lengths(indices) != stored[sparse]).any():
        raise DataError("a sparse vector does not have one index for each of its values")
    places[sparse[rows]] = _integers(pc.list_flatten(indices))
    if ((places < 0) | (places >= sizes[rows])).any():
        raise DataError("a sparse vector has an index outside its size")
    cells = np.zeros(sizes.sum())
    cells[(sizes.cumsum() - sizes)[rows] + places] = column(pc.list_flatten(values).cast(pa.float64()), "the column")
    return _lists_of(pa.array(cells), sizes)
