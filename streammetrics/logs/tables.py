"""The first stage for rows in memory, or in another library's hands, whose columns have types already."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch.arguments import column_names
from ..batch.columns import column
from .request import Columns, joined
from .typed import TypedRows

# An update costs a little for each group in it, so small batches are joined up to one of these sizes.
_BLOCK_ROWS, _BLOCK_BYTES = 250_000, 25_000_000


def tables_of(source: Any, columns: Columns) -> Iterable[Any]:
    """One table, many, or a lazy one, as tables that each fit in memory. A lazy one reads only the named columns."""
    kind = type(source)  # a DataFrame itself has an attribute for each column
    if hasattr(kind, "collect_batches"):  # a Polars LazyFrame
        selected = source.select(columns.roots(source.collect_schema().names()))
        return selected.collect_batches(chunk_size=_BLOCK_ROWS)
    if hasattr(kind, "scanner"):  # an Arrow dataset, which by default reads far ahead
        names = columns.roots(source.schema.names)
        return in_blocks(source.scanner(columns=names, batch_readahead=2, fragment_readahead=1).to_batches())
    if hasattr(kind, "projected_schema"):  # an Arrow scanner
        return in_blocks(source.to_batches())
    if isinstance(source, Mapping) or column_names(source) is not None:
        return [source]
    if not isinstance(source, Iterable):
        raise _not_a_table(source)
    return source


def in_blocks(batches: Iterable[Any]) -> Iterator[Any]:
    """Arrow batches, joined into tables of a useful size."""
    waiting: list[Any] = []
    rows = size = 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= _BLOCK_ROWS or size >= _BLOCK_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def typed_table(table: Any, columns: Columns, first_row: int) -> TypedRows:
    """The rows of a DataFrame, an Arrow batch, a dict or a `(y_true, y_pred)` pair."""
    if isinstance(table, tuple | list) and len(table) == 2:
        table = {"y_true": table[0], "y_pred": table[1], "y_score": table[1]}
    arguments = {
        argument: joined(argument, [_converted(_lookup(table, name), argument) for name in names])
        for argument, names in columns.arguments.items()
    }
    return TypedRows(arguments, columns.arguments, lambda row: f"row {first_row + row}")


def _converted(values: Any, argument: str) -> Any:
    """A column as the later stages read it. One that would lose a mask, or is several keys, is left to the metric."""
    several_keys = argument == "group" and (isinstance(values, tuple) or column_names(values) is not None)
    return values if several_keys or np.ma.isMaskedArray(values) else column(values, argument)


def _lookup(table: Any, name: str) -> Any:
    names = list(table) if isinstance(table, Mapping) else column_names(table)
    if names is None:
        raise _not_a_table(table)
    if name in names:
        return table[name]
    [head], path = Columns(name).roots(names), name.split(".")[1:]
    outer = table[head]
    return pc.struct_field(outer if isinstance(outer, pa.Array | pa.ChunkedArray) else pa.array(outer), path)


def _not_a_table(value: Any) -> TypeError:
    return TypeError(f"expected a path, a DataFrame, an Arrow batch or a dict, not a {type(value).__name__}")
