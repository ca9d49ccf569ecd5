"""Telling our own files from the logs that they lie among."""

from collections.abc import Iterable

from ..errors import DataError
from ..storage import MAGIC
from .contents import Contents
from .layout import shown
from .request import Options
from .source import Listing, Source

_REPORT_START, _REPORT_MARK = b'<!doctype html>\n<html lang="en">', b'<link rel="icon" href="data:,">'


def is_our_output(source: Source, path: str) -> bool:
    """Whether a file is a saved state or a report."""
    return starts_like_our_output(Contents(source, path, Options()).head)


def starts_like_our_output(head: bytes) -> bool:
    return head.startswith(MAGIC) or (head.startswith(_REPORT_START) and _REPORT_MARK in head)


def check_outputs(source: Source, outputs: Iterable[str], inputs: Listing) -> None:
    """Refuse to write over a file that would otherwise be read."""
    targets = {entry.target for entry in inputs.values()}
    for path in outputs:
        entry = source.entry(path)
        if entry and entry.size and entry.target in targets and not is_our_output(source, path):
            raise DataError(f"{shown(path)} is among the inputs, and would be overwritten; write to another name")
