"""Parquet."""

import itertools
from collections.abc import Collection, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from .request import find, no_such_column
from .sheet import Role, Sheet

_BLOCK_VALUES = 1 << 21


def sheets(
    file: IO[bytes], roles: dict[str, Role], optional: Collection[str], skip: int, rows: int
) -> Iterator[tuple[Sheet, float]]:
    """The file from row `skip` on, at most `rows` at a time, each with the share of the file that it is."""
    with pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20) as parquet:
        fields, metadata = dict(_fields(parquet.schema_arrow, ())), parquet.metadata
    paths = {name: fields[match] for name in roles if (match := find(name, fields)) is not None}
    for name in roles.keys() - paths.keys() - set(optional):
        raise no_such_column(name, fields)
    columns = list(dict.fromkeys(".".join(path) for path in paths.values()))
    keys = [path[0] for name, path in paths.items() if roles[name] in ("key", "label") and len(path) == 1]
    parquet = pq.ParquetFile(file, metadata=metadata, read_dictionary=keys, pre_buffer=False, buffer_size=1 << 20)
    groups = list(range(metadata.num_row_groups))
    while groups and skip >= metadata.row_group(groups[0]).num_rows:
        skip -= metadata.row_group(groups.pop(0)).num_rows
    if not groups:
        return
    first = metadata.row_group(groups[0])
    chunks = [first.column(j) for j in range(first.num_columns)]
    values = sum(c.num_values for c in chunks if any(f"{c.path_in_schema}.".startswith(f"{name}.") for name in columns))
    rows = max(1, min(rows, _BLOCK_VALUES * first.num_rows // max(1, values)))  # a row may hold a long list
    waiting: list[Any] = []
    batches = parquet.iter_batches(rows, groups, columns, use_threads=False)
    for batch in itertools.chain(batches, [None]):  # a batch ends with its row group, which may be small
        if batch is not None:
            waiting.append(batch.slice(min(skip, len(batch))))
            skip = max(0, skip - len(batch))
        if (size := sum(map(len, waiting))) and (batch is None or size + len(batch) > rows):
            table, waiting = pa.Table.from_batches(waiting), []
            yield (Sheet(size, {name: _at(table, path) for name, path in paths.items()}), size / metadata.num_rows)


def _fields(fields: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _fields(field.type, (*path, field.name))
        else:
            yield ".".join((*path, field.name)), (*path, field.name)


def _at(batch: Any, path: tuple[str, ...]) -> Any:
    values = batch[path[0]]
    for key in path[1:]:
        values = values.flatten()[values.type.get_field_index(key)]
    return values
