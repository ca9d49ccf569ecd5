"""JSON Lines."""

import codecs
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from ..errors import DataError
from .request import find
from .sheet import NOT_UTF8, Parse, Role, Sheet
from .values import as_text

_SAMPLE_BYTES = 4096
_BLOCK = 1 << 18  # Arrow is a fifth faster on blocks that stay in the cache, but a line must fit one
_DEEPEST = 32
Path = tuple[str, ...]


class JsonLines:
    """Cuts a stream into whole lines and parses them."""

    newline, header = b"\n", None
    decimal: str | None = None

    def __init__(self, roles: dict[str, Role]) -> None:
        self.roles = roles

    def cut(self, data: bytes, final: bool) -> tuple[int, Parse | None]:
        """How many bytes hold whole lines, and how to parse them. `final` says that no more will come."""
        if data.startswith(codecs.BOM_UTF8):
            return len(codecs.BOM_UTF8), None
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DataError(NOT_UTF8)
        used = len(data) if final else data.rfind(b"\n") + 1
        return used, partial(self._parse, data, used)

    def _parse(self, data: bytes, used: int) -> Sheet:
        """By Arrow, with the types of the first lines; by line, if another disagrees, is huge or is not JSON."""
        sample = data[: data.find(b"\n", min(_SAMPLE_BYTES, used - 1), used) + 1 or used]
        records, _, broken = _objects(sample)
        fields = _fields(records)
        paths = self._paths(fields)
        if records and not broken:
            schema: dict[str, Any] = {}
            for name in self.roles:
                path = paths.get(name) or tuple(name.split("."))
                _place(schema, path, _arrow_type(fields.get(path), self.roles[name]))
            try:
                sheet = self._read(data, used, pa.schema(list(_struct(schema))), paths, max(_BLOCK, 8 * len(sample)))
            except (pa.ArrowException, KeyError):
                pass
            else:
                sheet.existing = [".".join(path) for path in fields]
                return sheet
        return self._by_line(data[:used])

    def _read(self, data: bytes, used: int, schema: Any, paths: dict[str, Path], block: int) -> Sheet:
        table = arrow_json.read_json(
            pa.BufferReader(pa.py_buffer(memoryview(data)[:used])),
            arrow_json.ReadOptions(use_threads=False, block_size=block),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
        columns = {}
        for name in self.roles:
            first, *rest = paths.get(name) or name.split(".")
            values = table[first]
            for key in rest:
                values = values.flatten()[values.type.get_field_index(key)]
            if name in paths or values.null_count < len(values):
                columns[name] = values

        def lines() -> list[int]:
            filled = [i for i, line in enumerate(data[:used].split(b"\n")) if line.strip()]
            return filled + filled[-1:] * (len(table) - len(filled))

        return Sheet(len(table), columns, lines)

    def _by_line(self, data: bytes) -> Sheet:
        records, lines, broken = _objects(data)
        if (
            broken
            and not records
            and data.lstrip().startswith((b"[", b"{\n", b"{\r"))
            and len(broken) > 1 - data.startswith(b"[{")
        ):
            raise DataError(
                "this is one JSON document, not JSON Lines; convert it to one object a line, as `jq -c '.[]'` does"
            )
        fields = _fields(list({tuple(record): record for record in records}.values()) + records[:100])
        paths = self._paths(fields)
        columns = {}
        for name in self.roles:
            values: list[Any] = records
            for key in paths.get(name) or name.split("."):
                values = [value.get(key) if type(value) is dict else None for value in values]
            if name in paths or any(value is not None for value in values):
                columns[name] = pa.array([as_text(value) for value in values], pa.string())
        return Sheet(len(records), columns, lambda: lines, broken, [".".join(path) for path in fields])

    def _paths(self, fields: dict[Path, Any]) -> dict[str, Path]:
        dotted = {".".join(path): path for path in fields}
        return {name: dotted[match] for name in self.roles if (match := find(name, dotted)) is not None}


def _objects(data: bytes) -> tuple[list[dict[str, Any]], list[int], list[tuple[int, str]]]:
    """The objects, their lines, and the lines that hold something else."""
    records, lines, broken = [], [], []
    decode = json.JSONDecoder().decode
    for number, line in enumerate(data.decode(errors="surrogateescape").split("\n")):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            record = None
        if type(record) is dict:
            records.append(record)
            lines.append(number)
        else:
            broken.append((number, "is not a JSON object"))
    return records, lines, broken


def _fields(records: list[dict[str, Any]]) -> dict[Path, Any]:
    """The path of every field, with a value of it that is not null, if there is one."""

    def walk(node: dict[str, Any], path: Path) -> Iterator[tuple[Path, Any]]:
        for key, value in node.items():
            if type(value) is dict and len(path) < _DEEPEST:
                yield from walk(value, (*path, key))
            else:
                yield (*path, key), value

    fields: dict[Path, Any] = {}
    for record in records:
        for path, value in walk(record, ()):
            if fields.get(path) is None:
                fields[path] = value
    return fields


def _arrow_type(example: Any, role: Role) -> Any:
    if isinstance(example, list):
        return pa.list_(pa.float64())
    if isinstance(example, str | bool):
        return pa.string() if isinstance(example, str) else pa.bool_()
    if role == "number" or isinstance(example, float):
        return pa.float64()
    return pa.string() if example is None and role == "key" else pa.int64()


def _place(schema: dict[str, Any], path: Path, kind: Any) -> None:
    for key in path[:-1]:
        if not isinstance(schema.get(key), dict):
            schema[key] = {}
        schema = schema[key]
    schema[path[-1]] = kind


def _struct(schema: dict[str, Any]) -> Any:
    return pa.struct([(key, _struct(kind) if isinstance(kind, dict) else kind) for key, kind in schema.items()])
