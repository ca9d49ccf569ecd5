"""Parquet."""

from collections.abc import Collection, Iterator
from typing import IO, Any

import pyarrow.parquet as pq

from .parsed import BLOCK_VALUES, Path

# INT96 times overflow as nanoseconds after the year 2262.
_READING = {"pre_buffer": False, "buffer_size": 1 << 20, "coerce_int96_timestamp_unit": "us"}
_NO_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # Arrow cannot read these as dictionaries
_SMALL_DICTIONARY = 1 << 16  # in bytes; Arrow hashes a dictionary anew for each batch


class ParquetReader:
    """Reads only the row groups and the fields that are needed."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        with pq.ParquetFile(file, **_READING) as parquet:
            self.schema, self._metadata = parquet.schema_arrow, parquet.metadata
            self._leaves = [parquet.schema.column(i) for i in range(self._metadata.num_columns)]
        self.extensions = {leaf.path: "arrow.uuid" for leaf in self._leaves if leaf.logical_type.type == "UUID"}
        self._groups = [self._metadata.row_group(i) for i in range(self._metadata.num_row_groups)]

    def batches(
        self, paths: Collection[Path], keys: Collection[Path], skip: int, rows: int
    ) -> Iterator[tuple[Any, float]]:
        total = sum(group.num_rows for group in self._groups)  # some writers leave the footer's own count at 0
        first = 0
        while first < len(self._groups) and skip >= self._groups[first].num_rows:
            skip, first = skip - self._groups[first].num_rows, first + 1
        if first == len(self._groups):
            return
        columns, group = [".".join(path) for path in paths], self._groups[first]
        values = sum(group.column(i).num_values for name in columns for i in self._leaves_under(name))
        rows = max(1, min(rows, BLOCK_VALUES * group.num_rows // max(1, values)))  # a row may hold a long list
        coded = [path[0] for path in keys if len(path) == 1 and self._suits_dictionary(path[0])]
        parquet = pq.ParquetFile(self._file, metadata=self._metadata, read_dictionary=coded, **_READING)
        for batch in parquet.iter_batches(rows, range(first, len(self._groups)), columns, use_threads=False):
            batch, skip = batch.slice(min(skip, len(batch))), max(0, skip - len(batch))
            yield batch, len(batch) / total

    def _leaves_under(self, name: str) -> list[int]:
        return [i for i, leaf in enumerate(self._leaves) if f"{leaf.path}.".startswith(f"{name}.")]

    def _suits_dictionary(self, name: str) -> bool:
        leaves = [i for i, leaf in enumerate(self._leaves) if leaf.path == name and leaf.physical_type == "BYTE_ARRAY"]
        chunks = [group.column(i) for group in self._groups for i in leaves]
        return bool(chunks) and all(map(_has_few_values, chunks))


def _has_few_values(chunk: Any) -> bool:
    dictionary_bytes = chunk.data_page_offset - (chunk.dictionary_page_offset or chunk.data_page_offset)
    return _NO_DICTIONARY.isdisjoint(chunk.encodings) and dictionary_bytes < _SMALL_DICTIONARY
