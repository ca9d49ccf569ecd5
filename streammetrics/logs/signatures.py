"""Telling binary formats by their first bytes."""

import functools
import re

from ..errors import DataError
from .parsed import NOT_UTF8

SIGNATURE_BYTES = 512
# A header such as `PAR1,PAR2` or `ORCID` is text; a table goes on with control bytes, or is not yet written.
_BINARY = rb"(?=\Z|.{0,60}[\x00-\x08\x0e-\x1f])"

_TABLES = {
    rb"PAR1" + _BINARY: "parquet",
    rb"ARROW1\0\0|\xff\xff\xff\xff|FEA1" + _BINARY: "arrow",
    rb"ORC" + _BINARY: "orc",
}
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",  # pzstd begins with a skippable frame
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90|\Z)": "bz2",
    rb"\xfd7zXZ\0": "xz",
    rb"\x04\x22\x4d\x18": "lz4",
}
_EXPORT = "; export its rows as CSV or Parquet"
_UNREADABLE = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar(\0|  \0)": "an archive; unpack it",
    rb"\xff\x06\0\0sNaPpY|\x1f\x9d|\x78\x9c|\x89LZO": "compressed with Snappy, LZW, zlib or LZO; decompress it",
    rb"PARE" + _BINARY: "encrypted Parquet; decrypt it",
    rb"Obj\x01": "Avro" + _EXPORT,
    rb"SQLite format 3\0|.{8}DUCK.\0": "a database" + _EXPORT,
    rb"\x89HDF": "HDF5" + _EXPORT,
    rb"\x93NUMPY": "a NumPy array" + _EXPORT,
    rb"\x80[\x02-\x05]": "a pickle" + _EXPORT,
    rb"(RDX[23]\n)?X\n\0\0\0": "R's own format" + _EXPORT,
    rb"%PDF-|\x89PNG|\xff\xd8\xff": "a document or a picture, not a log",
}


def _match(signatures: dict[bytes, str], start: bytes) -> str | None:
    match = _any_of(*signatures).match(start)
    return list(signatures.values())[int(str(match.lastgroup)[1:])] if match else None


@functools.cache
def _any_of(*patterns: bytes) -> re.Pattern[bytes]:
    """One pattern, in which the group `_k` matches the k-th of these."""
    return re.compile(b"|".join(b"(?P<_%d>%s)" % numbered for numbered in enumerate(patterns)), re.DOTALL)


def table_format(start: bytes) -> str | None:
    return _match(_TABLES, start)


def compression(start: bytes) -> str | None:
    return _match(_COMPRESSIONS, start)


def check_is_text(start: bytes) -> None:
    """Refuse, by name, what was about to be read as UTF-8 and is something else."""
    if name := table_format(start):
        name = name.upper() if name == "orc" else name.title()
        raise DataError(f"this is {name}, which cannot be read from a pipe, as text or compressed; give its own file")
    if what := _match(_UNREADABLE, start):
        raise DataError(f"this is {what}")
    if compression(start):
        raise DataError("this is compressed twice; decompress it")
    if re.match(rb"\xff\xfe|\xfe\xff|.{0,3}\0", start, re.DOTALL):  # UTF-16 or UTF-32
        raise DataError(NOT_UTF8)
