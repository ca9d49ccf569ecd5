"""Records as JSON Lines and CSV."""

import csv
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from datetime import date
from typing import IO, Any

from ..compose.flat import is_keyed, keyed_records, total_records
from ..metric import Metric, Record
from .text import printable


def all_records(metric: Metric, confidence: float | None, total: Metric) -> Iterator[Record]:
    """The overall records, then those of each group and window."""
    return itertools.chain(total_records(total, confidence), keyed_records(metric, confidence))


def window_records(inner: Metric, confidence: float | None, window: Any) -> Iterator[Record]:
    """The records of one window's metric."""
    records = keyed_records(inner, confidence) if is_keyed(inner) else inner.iter_records(confidence)
    return (record | {"window": window} for record in records)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else "inf" if value > 0 else "-inf"
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return value.isoformat() if isinstance(value, date) else value


def write_json(records: Iterable[Record], file: IO[str]) -> None:
    encode = json.JSONEncoder(allow_nan=False, default=_plain).encode
    for record in records:
        try:
            line = encode(record)
        except ValueError:  # JSON has no nan or infinity
            line = encode({name: _plain(value) for name, value in record.items()})
        file.write(line + "\n")


def write_csv(records: Iterable[Record], file: IO[str], header: bool = True) -> bool:
    """Returns whether there were any records."""
    writer, started = csv.writer(file, lineterminator="\n"), False
    for record in records:
        if header and not started:
            writer.writerow(record)
        writer.writerow(map(_cell, record.values()))
        started = True
    return started


def _cell(value: Any) -> Any:
    if isinstance(value, tuple):
        return printable(json.dumps(_plain(value), ensure_ascii=False))
    if isinstance(value, str):  # a spreadsheet would run a cell that starts like a formula
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
    return value if isinstance(value, float) and math.isinf(value) else _plain(value)
