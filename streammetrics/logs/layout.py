"""What the names of files and folders say: markers, partitions, managed tables and rotations."""

import functools
import glob
import os
import re
from collections.abc import Container
from pathlib import Path
from urllib.parse import unquote

from ..errors import DataError
from .formats import COMPRESSION_SUFFIXES

_TABLE_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}
_MOST_NAMES = 1 << 14
_ADDED = r"[-._]\d[-\d._T]*"
_AFTER_EXTENSION = re.compile(rf"(.+\.[A-Za-z][A-Za-z\d]*|[^.\d]+(?=\.\d+$)){_ADDED}")
_NUMBER_AFTER_MARK = re.compile(r"[-._]\d")
_DATE = re.compile(r"\d{4}[-._]?\d\d[-._]?\d\d")


def is_hidden(name: str) -> bool:
    """Spark's rule: `_SUCCESS` and `.part.crc` are no data, while the partition `_source=a` is."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def partition(path: str) -> dict[str, str | None]:
    """The Hive columns in a path: `country=de/day=1/part.csv`."""
    pairs = (part.split("=", 1) for part in Path(path).parent.parts if "=" in part) if "=" in path else ()
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def is_table_part(path: str) -> bool:
    """Whether a file is of the kind that a job replaces, under a new name, when it writes a folder again."""
    folder, name = os.path.split(path)
    return "=" in os.path.basename(folder) or name.startswith("part-")


def refuse_managed_table(folder: str, ancestors: bool = False) -> None:
    """Such a folder keeps replaced and uncommitted files, and only its log says which files count."""
    kinds = [kind for log, kind in _TABLE_LOGS.items() if os.path.isdir(os.path.join(folder, log))]
    if any(glob.iglob("*.metadata.json*", root_dir=os.path.join(folder, "metadata"))):
        kinds.append("an Iceberg table")
    if kinds:
        raise DataError(
            f"{shown(folder)} is {kinds[0]}, whose files may hold rows that were replaced, deleted or never committed; "
            "export its current rows to another folder with the table's own reader"
        )
    parent, name = os.path.split(folder)
    if ancestors and ("=" in name or name == "data"):
        refuse_managed_table(parent, ancestors=True)


def shown(path: str) -> str:
    """A path as a message gives it."""
    return "<stdin>" if path == "-" else path.removeprefix(os.path.join(os.getcwd(), ""))


def uncompressed(path: str) -> str:
    return path.rpartition(".")[0] if path.lower().endswith(COMPRESSION_SUFFIXES) else path


@functools.lru_cache(_MOST_NAMES)
def unnumbered(path: str) -> str:
    """A path less what can only be a rotation's: `log.csv.2.gz` and `log.csv-20260105` give `log.csv`."""
    path = uncompressed(path)
    name = os.path.basename(path)
    match = _AFTER_EXTENSION.fullmatch(name)
    return path.removesuffix(name) + match[1] if match else path


def log_name(path: str, known: Container[str]) -> str:
    """The log that a file is a generation of.

    `log-2.csv` is one of `log.csv` only if that name is `known`, since shards are numbered in the same way.
    """
    path = unnumbered(path)
    stem, extension = os.path.splitext(path)
    for start in reversed([mark.start() for mark in _NUMBER_AFTER_MARK.finditer(stem, stem.rfind(os.sep) + 2)]):
        if stem[:start] + extension in known and re.fullmatch(_ADDED, stem[start:]):
            path = stem[:start] + extension
    return path


def is_dated(path: str, log: str) -> bool:
    """Whether a file's name is a log's with a date added."""
    return log_name(path, {log}) == log and _DATE.search(path, len(os.path.splitext(log)[0])) is not None


def named_like(example: str, log: str) -> re.Pattern[str]:
    """Matches the names that are like one generation's but for the numbers that rotation added."""
    stem = os.path.commonprefix([log, example])  # noqa: RUF071
    return re.compile(re.escape(stem) + re.sub(r"\d+", r"\\d+", re.escape(uncompressed(example)[len(stem) :])))
