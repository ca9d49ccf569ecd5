"""Files whose columns have types: Parquet, Arrow (also called Feather) and ORC."""

import os
from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .arrow_types import child, is_spark_vector, simplified
from .parsed import BLOCK_VALUES, ParsedBlock, Path, Role
from .request import find, no_such_column

_STRUCT_EXTENSIONS = ("arrow.timestamp_with_offset", "arrow.variable_shape_tensor", "arrow.parquet.variant")
_ROLE_NAMES: dict[Role, str] = {"number": "numbers", "label": "labels", "key": "keys", "time": "times"}


class Reader(Protocol):
    schema: Any
    extensions: dict[str, str]
    """The extension type of each dotted name, where the schema may lack it."""

    def batches(
        self, paths: Collection[Path], keys: Collection[Path], skip: int, rows: int
    ) -> Iterator[tuple[Any, float]]:
        """Batches from row `skip` on, each with its share of the file. `keys` and `rows` are hints for speed."""


class Field(NamedTuple):
    path: Path
    extension: str


def blocks(
    file: IO[bytes], format: str, roles: dict[str, Role], optional: Collection[str], skip: int, rows: int
) -> Iterator[tuple[ParsedBlock, float]]:
    """The file from row `skip` on, at most `rows` at a time, each with the share of the file that it is."""
    reader = _open(file, format)
    found = list(_fields(reader.schema, (), reader.extensions))
    existing, by_name = [name for name, _ in found], dict(found)  # a list keeps a repeated name, which `find` refuses
    fields = {name: by_name[match] for name in roles if (match := find(name, existing)) is not None}
    for name in roles:
        if name not in fields and name not in optional:
            raise no_such_column(name, existing)
    paths = list(dict.fromkeys(field.path for field in fields.values()))
    keys = [field.path for name, field in fields.items() if roles[name] in ("key", "label")]
    for batches, share in _regrouped(reader.batches(paths, keys, skip, rows), paths, rows):
        columns = {name: _column(batches, name, field, roles[name]) for name, field in fields.items()}
        yield ParsedBlock(sum(map(len, batches)), columns), share


def _open(file: IO[bytes], format: str) -> Reader:
    if format == "parquet":
        from .parquet import ParquetReader

        return ParquetReader(file)
    return _OrcReader(file) if format == "orc" else _ArrowReader(file)


def _fields(fields: Iterable[Any], parent: Path, extensions: dict[str, str]) -> Iterator[tuple[str, Field]]:
    """Every column and nested field, by its dotted name."""
    for field in fields:
        path = (*parent, field.name)
        name = ".".join(path)
        extension = extensions.get(name) or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        if is_spark_vector(field.type):  # whose `values` alone would leave out a sparse vector's zeros
            yield from dict.fromkeys([name, f"{name}.values"], Field(path, "")).items()
        elif pa.types.is_struct(field.type) and extension not in _STRUCT_EXTENSIONS:
            yield from _fields(field.type, path, extensions)
        else:
            yield name, Field(path, extension)


def _at(batch: Any, path: Path) -> Any:
    values = batch[path[0]]
    for name in path[1:]:
        values = child(values, name)
    return values


def _column(batches: list[Any], name: str, field: Field, role: Role) -> Any:
    parts = [_at(batch, field.path) for batch in batches]
    if len(parts) > 1 and is_spark_vector(parts[0].type):  # dense and sparse parts would get different types
        parts = [pa.concat_arrays(parts)]
    try:
        return pa.chunked_array([simplified(part, role, field.extension) for part in parts])
    except TypeError:
        kind = f"{field.extension or parts[0].type!s:.100}"
        raise DataError(f"column {name!r} has the type {kind}, which cannot be read as {_ROLE_NAMES[role]}") from None


def _regrouped(
    batches: Iterator[tuple[Any, float]], paths: Collection[Path], rows: int
) -> Iterator[tuple[list[Any], float]]:
    """Small batches together, and large ones in slices: a writer may have made them of any size."""
    waiting: list[Any] = []
    load = share = 0.0
    for batch, whole_share in batches:
        most = max(1, min(rows, BLOCK_VALUES // max((_width(_at(batch, path)) for path in paths), default=1)))
        for start in range(0, len(batch), most):
            part = batch.slice(start, most)
            if waiting and load + len(part) / most > 1:
                yield waiting, share
                waiting, load, share = [], 0, 0
            waiting.append(part)
            load, share = load + len(part) / most, share + whole_share * len(part) / len(batch)
            if load >= 1:
                yield waiting, share
                waiting, load, share = [], 0, 0
    if waiting:
        yield waiting, share


def _width(values: Any) -> int:
    """About how many numbers a row will hold."""
    if is_spark_vector(values.type):
        return max(pc.max(child(values, "size")).as_py() or 1, _width(child(values, "values")))
    return max(1, values.get_total_buffer_size() // max(1, 8 * len(values))) if values.type.num_fields else 1


def _from_row(batches: Iterable[tuple[Any, float]], skip: int) -> Iterator[tuple[Any, float]]:
    for batch, share in batches:
        if skip < len(batch):
            batch.validate(full=True)  # Arrow trusts a file's offsets, and would crash on damaged ones
            yield batch.slice(skip), share
        skip = max(0, skip - len(batch))


class _ArrowReader:
    """Arrow's file and stream formats, and the first version of Feather."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        file.seek(0)
        self._magic = file.read(4)
        self.extensions: dict[str, str] = {}
        self.schema = self._open([]).schema

    def _open(self, columns: list[int]) -> Any:
        self._file.seek(0)
        if self._magic == b"FEA1":
            from pyarrow import feather

            return feather.read_table(self._file, columns or None).to_reader()
        options = pa.ipc.IpcReadOptions(included_fields=columns, use_threads=False)
        return (pa.ipc.open_file if self._magic == b"ARRO" else pa.ipc.open_stream)(self._file, options=options)

    def batches(
        self, paths: Collection[Path], keys: Collection[Path], skip: int, rows: int
    ) -> Iterator[tuple[Any, float]]:
        reader = self._open(sorted({self.schema.names.index(path[0]) for path in paths}))
        if self._magic != b"ARRO":
            return _from_row(((batch, min(1, batch.nbytes / self._size)) for batch in reader), skip)
        count = reader.num_record_batches
        return _from_row(((reader.get_batch(i), 1 / count) for i in range(count)), skip)


class _OrcReader:
    def __init__(self, file: IO[bytes]) -> None:
        from pyarrow import orc

        self._orc = orc.ORCFile(file)
        self.extensions: dict[str, str] = {}
        self.schema = self._orc.schema

    def batches(
        self, paths: Collection[Path], keys: Collection[Path], skip: int, rows: int
    ) -> Iterator[tuple[Any, float]]:
        columns, count = list({path[0] for path in paths}), self._orc.nstripes
        return _from_row(((self._orc.read_stripe(i, columns), 1 / count) for i in range(count)), skip)
