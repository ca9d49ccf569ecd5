"""JSON Lines."""

import codecs
import contextlib
import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from ..errors import DataError
from ..kernel import Array, kernel
from .arrow_types import SPARK_VECTOR, child, dense_vectors
from .parsed import BrokenLine, Parse, ParsedBlock, Path, Role
from .request import find
from .values import as_text

_SAMPLE_BYTES = 4096
_ARROW_BLOCK = 1 << 18  # Arrow is a fifth faster on blocks that stay in the cache, but a line must fit one
_DEEPEST = 32
_EXACT_IN_A_FLOAT = 2**53
_BRACE, _CR, _LF = b"{\r\n"
_ABSENT = object()
_NUMBER_LIST = pa.list_(pa.float64())
_VECTOR_KEYS = ({"type", "values"}, {field.name for field in SPARK_VECTOR})


class _Objects(NamedTuple):
    records: list[dict[str, Any]]
    lines: list[int]
    broken: list[BrokenLine]


class _Field(NamedTuple):
    path: Path
    example: Any
    """A value of it that is not null, if there is one."""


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
        used = len(data) if final else data.rfind(b"\n") + 1
        return used, lambda: self._by_arrow(data, used) or self._by_line(data[:used])

    def _by_arrow(self, data: bytes, used: int) -> ParsedBlock | None:
        """The block, read with the types of its first lines; None wherever `_by_line` might read it otherwise."""
        sample = data[: data.find(b"\n", min(_SAMPLE_BYTES, used - 1), used) + 1 or used]
        records, _, broken = _objects(sample)
        raw = np.frombuffer(data, np.uint8, used)
        objects, others = _count_lines(raw)
        # Arrow takes a bare `null` for a row, or crashes on it, and lets an object run over several lines.
        if broken or others or not records:
            return None
        existing = _fields(records)
        fields = {name: existing.get(find(name, existing)) for name in self.roles}
        paths = {name: field.path if field else tuple(name.split(".")) for name, field in fields.items()}
        types = {paths[name]: _arrow_type(field and field.example, self.roles[name]) for name, field in fields.items()}
        try:
            table = _read(raw, types, max(_ARROW_BLOCK, 8 * len(sample)))
            columns = {name: functools.reduce(child, path[1:], table[path[0]]) for name, path in paths.items()}
        except (pa.ArrowException, KeyError):
            return None
        if len(table) != objects:
            return None
        block = ParsedBlock(len(table), {}, lambda: _object_lines(raw), existing=list(existing))
        for name, values in columns.items():
            if self.roles[name] in ("key", "label") and _may_be_rounded(values):
                return None
            if values.null_count and _may_be_respelled(paths[name], values, raw):
                return None
            if fields[name] or values.null_count < len(values):
                block.columns[name] = dense_vectors(values) if values.type == SPARK_VECTOR else values
        return block

    def _by_line(self, data: bytes) -> ParsedBlock:
        records, lines, broken = _objects(data)
        is_unfinished = len(broken) > 1 and data.lstrip().startswith((b"[", b"{\n", b"{\r"))
        if broken and not records and (is_unfinished or data.startswith(b"[{")):
            raise DataError(
                "this is one JSON document, not JSON Lines; convert it to one object a line, as `jq -c '.[]'` does"
            )
        one_of_each_shape = {tuple(record): record for record in records}.values()
        block = ParsedBlock(
            len(records), {}, lambda: lines, broken, list(_fields([*one_of_each_shape, *records[:100]]))
        )
        for name, role in self.roles.items():
            values = _values(records, name)
            if any(value is not _ABSENT for value in values):
                block.columns[name] = self._array([None if value is _ABSENT else value for value in values], role)
        return block

    def _array(self, values: list[Any], role: Role) -> Any:
        """Lists and numbers as Arrow's reader gives them; anything else, or a mixture, as text."""
        kinds = set(map(type, values)) - {type(None)}
        with contextlib.suppress(pa.ArrowException, OverflowError):
            if role == "number" and kinds <= {int, float}:
                return pa.array(values, pa.float64())
            if role in ("number", "label") and kinds == {list}:
                return pa.array(values, _NUMBER_LIST)
            if kinds == {dict} and all(value is None or _is_vector(value) for value in values):
                return dense_vectors(pa.array(values, SPARK_VECTOR))
        if self.decimal == "," and role in ("number", "time"):  # the mark is for numbers written as text
            values = [repr(value).replace(".", ",") if type(value) is float else value for value in values]
        return pa.array([as_text(value) for value in values], pa.string())


def _objects(data: bytes) -> _Objects:
    """The objects, their lines, and the lines that hold something else."""
    found = _Objects([], [], [])
    decode = json.JSONDecoder().raw_decode
    for number, line in enumerate(data.decode(errors="surrogateescape").split("\n")):
        line, at, records = line.strip(), 0, []
        try:
            while at < len(line):  # joined files share a line where one had no last line end
                while line[at] in " \t\r\ufeff" and at + 1 < len(line):
                    at += 1
                record, at = decode(line, at)
                if type(record) is not dict:
                    raise ValueError
                records.append(record)
        except (ValueError, RecursionError):
            if line != "\ufeff":
                found.broken.append(BrokenLine(number, "is not a JSON object"))
        else:
            found.records.extend(records)
            found.lines.extend([number] * len(records))
    return found


def _is_vector(value: Any) -> bool:
    return type(value) is dict and value.keys() in _VECTOR_KEYS and value["type"] in (0, 1)


def _walk(node: dict[str, Any], parent: Path = ()) -> Iterator[tuple[str, _Field]]:
    for key, value in node.items():
        path = (*parent, key)
        if _is_vector(value):  # whose `values` alone would leave out a sparse vector's zeros
            yield ".".join((*path, "values")), _Field(path, value)
        if type(value) is dict and len(parent) < _DEEPEST and not _is_vector(value):
            yield from _walk(value, path)
        else:
            yield ".".join(path), _Field(path, value)


def _fields(records: list[dict[str, Any]]) -> dict[str, _Field]:
    """Every field, by its dotted name."""
    fields: dict[str, _Field] = {}
    for record in records:
        for name, field in _walk(record):
            if name not in fields or fields[name].example is None:
                fields[name] = field
    return fields


def _values(records: list[dict[str, Any]], name: str) -> list[Any]:
    """The named field of each record, however that record spells it."""
    values: list[Any] = records
    for key in name.split("."):
        values = [
            _ABSENT if type(value) is not dict or (key == "values" and _is_vector(value)) else value.get(key, _ABSENT)
            for value in values
        ]
    spelling = functools.lru_cache(functools.partial(find, name))
    for row, value in enumerate(values):
        if value is _ABSENT:
            fields = dict(_walk(records[row]))
            if (match := spelling(tuple(fields))) is not None:
                values[row] = fields[match].example
    return values


def _arrow_type(example: Any, role: Role) -> Any:
    if isinstance(example, list) and role in ("number", "label"):
        return _NUMBER_LIST
    if _is_vector(example):
        return SPARK_VECTOR
    if isinstance(example, str | bool):
        return pa.string() if isinstance(example, str) else pa.bool_()
    if role == "number" or isinstance(example, float):
        return pa.float64()
    return pa.string() if example is None and role == "key" else pa.int64()


def _struct(types: dict[Path, Any]) -> Any:
    """The nested type that has these types at these paths."""
    children: dict[str, dict[Path, Any]] = {}
    for path, kind in types.items():
        children.setdefault(path[0], {})[path[1:]] = kind
    if any(() in inner and len(inner) > 1 for inner in children.values()):
        raise KeyError("a field is named both whole and by its parts")
    return pa.struct({key: inner[()] if () in inner else _struct(inner) for key, inner in children.items()})


def _read(raw: Array, types: dict[Path, Any], block_size: int) -> Any:
    table = arrow_json.read_json(
        pa.BufferReader(pa.py_buffer(raw)),
        arrow_json.ReadOptions(use_threads=False, block_size=block_size),
        arrow_json.ParseOptions(explicit_schema=pa.schema(list(_struct(types))), unexpected_field_behavior="ignore"),
    )
    table.validate(full=True)
    return table


@kernel
def _count_lines(raw: Array) -> tuple[int, int]:
    """The lines that begin an object, and the others that are not empty."""
    objects, others, following = 0, 0, raw[1:]
    for at in range(len(following)):
        is_start, first = raw[at] == _LF, following[at]
        objects += is_start & (first == _BRACE)
        others += is_start & (first != _BRACE) & (first != _LF) & (first != _CR)
    return objects + (len(raw) > 0 and raw[0] == _BRACE), others


def _line_starts(raw: Array) -> Array:
    return np.concatenate([[0], np.flatnonzero(raw[:-1] == _LF) + 1])


def _object_lines(raw: Array) -> list[int]:
    return np.flatnonzero(raw[_line_starts(raw)] == _BRACE).tolist()


def _may_be_rounded(values: Any) -> bool:
    """Whether integers that stand beside floats may have lost digits."""
    return values.type == pa.float64() and (pc.max(pc.abs(values)).as_py() or 0) >= _EXACT_IN_A_FLOAT


def _may_be_respelled(path: Path, values: Any, raw: Array) -> bool:
    """Whether a row that seems to lack a field has a key like its name, such as `Label` or a flat `truth.label`."""
    starts = _line_starts(raw)
    starts = starts[raw[starts] == _BRACE]
    offsets = pa.py_buffer(np.append(starts, len(raw)).astype(np.int64))
    lines = pa.Array.from_buffers(pa.large_binary(), len(starts), [None, offsets, pa.py_buffer(raw)])
    lacking = lines.filter(values.is_null().combine_chunks())
    as_spelled = functools.reduce(
        pc.and_, [pc.match_substring(lacking, f'"{key}":'.encode(errors="replace")) for key in path]
    )
    # Between its letters and digits, a key may differ in punctuation, and in how other characters are escaped.
    gap = r'(?:[^"a-z0-9]|\\u....)*'
    words = re.findall("[a-zA-Z0-9]+", path[-1].rpartition(".")[2])
    alike = rf'[".]{gap}{gap.join(words)}{gap}"\s*:'
    return bool(
        pc.any(pc.match_substring_regex(lacking.filter(pc.invert(as_spelled)), alike, ignore_case=True)).as_py()
    )
