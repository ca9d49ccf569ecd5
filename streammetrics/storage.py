"""The saved format: a tree of plain values and arrays, versioned and checksummed.

    magic (8 bytes) | version (u32) | header length (u64) | JSON header | array bytes | CRC-32 (u32)

Integers are little-endian. The header names each array's dtype and shape, and the arrays follow in that
order, uncompressed, so a file cannot ask for more memory than its own size justifies.
"""

import itertools
import json
import math
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import FormatError

MAGIC = b"\x89SMETRIC"
VERSION = 2
PREFIX = struct.Struct("<8sIQ")
_CHECKSUM = struct.Struct("<I")
_MOST_ROWS = 2**60
_DTYPES = ("<f8", "<f4", "<i8")

Buffer = bytes | memoryview
StrPath = str | os.PathLike[str]


@dataclass
class InPieces:
    """An array whose rows are made only as they are written, so that it is never whole in memory."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    pieces: Iterable[NDArray[Any]]


def encode(tree: Any) -> bytes:
    """Serialise dicts, sequences, text, numbers, dates and arrays. Tuples come back as lists."""
    return b"".join(_encoded(tree))


def save(path: StrPath, tree: Any) -> None:
    """Write `encode(tree)`, atomically, without making a copy of its arrays."""
    write(path, _encoded(tree))


def _encoded(tree: Any) -> Iterator[Buffer]:
    arrays: list[Iterable[NDArray[Any]]] = []

    def tag(value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray | InPieces):
            arrays.append(value.pieces if isinstance(value, InPieces) else [value])
            return {"$array": [value.dtype.newbyteorder("<").str, value.shape]}
        if isinstance(value, date):
            return {"$datetime" if isinstance(value, datetime) else "$date": value.isoformat()}
        raise TypeError(f"cannot save {value!r}: settings must be numbers, text or sequences of them")

    header = json.dumps(tree, default=tag, separators=(",", ":")).encode()
    yield (start := PREFIX.pack(MAGIC, VERSION, len(header)))
    yield header
    checksum = zlib.crc32(header, zlib.crc32(start))
    for array in itertools.chain.from_iterable(arrays):
        if array.size:
            yield (data := np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
            checksum = zlib.crc32(data, checksum)
    yield _CHECKSUM.pack(checksum)


def sealed(body: bytes) -> bytes:
    """Followed by its checksum."""
    return body + _CHECKSUM.pack(zlib.crc32(body))


def decode(data: bytes) -> Any:
    """The tree that `encode` was given, or a `FormatError`."""
    _check_magic(data[: len(MAGIC)])
    if len(data) < PREFIX.size + 4:
        raise FormatError("the saved metric is truncated")
    _, version, header_size = PREFIX.unpack_from(data)
    if version > VERSION:
        raise FormatError(
            f"the metric was saved in format {version}, newer than the {VERSION} that this streammetrics "
            "reads; upgrade streammetrics"
        )
    body = memoryview(data)[:-4]
    if _CHECKSUM.pack(zlib.crc32(body)) != data[-4:]:
        raise FormatError("the saved metric fails its checksum: it was truncated or altered")
    offset = PREFIX.size + header_size

    def untag(node: dict[str, Any]) -> Any:
        nonlocal offset
        if "$array" in node:
            dtype, shape = node["$array"]
            if dtype not in _DTYPES or min(shape) < 0:
                raise ValueError(f"an array has dtype {dtype!r} and shape {shape}")
            stored = np.frombuffer(body, dtype, math.prod(shape), offset)
            offset += stored.nbytes
            return stored.reshape(shape).astype(stored.dtype.newbyteorder("="))
        if "$datetime" in node:
            return datetime.fromisoformat(node["$datetime"])
        return date.fromisoformat(node["$date"]) if "$date" in node else node

    try:
        tree = json.loads(bytes(body[PREFIX.size : offset]), object_hook=untag)
        require(offset == len(body), "some of its bytes belong to no array")
        return tree
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"the saved metric is malformed: {error}") from None


def _check_magic(head: bytes) -> None:
    if not MAGIC.startswith(head):
        raise FormatError("this is not a saved streammetrics metric")


def checked(array: Any, dtype: type, *shape: int | None) -> NDArray[Any]:
    """A loaded array, once it is known to be safe for a kernel. `None` allows any length."""
    sizes = zip(array.shape, shape, strict=True)
    if not np.issubdtype(array.dtype, dtype) or any(want not in (None, have) for have, want in sizes):
        raise ValueError(f"an array has dtype {array.dtype} and shape {array.shape}")
    return array


def checked_counts(counts: NDArray[Any]) -> NDArray[Any]:
    require(((counts >= 0) & (counts < _MOST_ROWS)).all(), "a count is negative or absurd")
    return counts


def require(is_sound: Any, otherwise: str) -> None:
    """Refuse something that was loaded."""
    if not is_sound:
        raise ValueError(otherwise)


def read(path: StrPath) -> bytes:
    """A saved file's bytes. Some other, perhaps huge, file is refused before it is read."""
    with open(path, "rb") as file:
        head = file.read(len(MAGIC))
        _check_magic(head)
        return head + file.read()


def write(path: StrPath, data: bytes | Iterable[Buffer]) -> None:
    """Replace a file, so that a reader or a crash finds the old bytes or the new, never a mixture."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot save to {os.fspath(path)}: it is not a regular file")
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)
