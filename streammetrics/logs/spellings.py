"""A table from the bytes of a cell to a code, so that Python sees each spelling once, however many blocks hold it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ..kernel import Array, Out, callee, kernel

_WORD = 8
_FIRST_SLOTS, _GROWTH = 1 << 12, 8
_FULL = -1
# A record is a cell's length in bytes, its code, and then its bytes in words. Position 0 marks an empty slot.
_LENGTH, _CODE, _CELL = 0, 1, 2
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads ids that count up


class Spellings:
    """Codes for the cells of one Arrow type, text or integer. It is a cache: it forgets them all when it grows."""

    def __init__(self) -> None:
        self._clear(_FIRST_SLOTS, _FIRST_SLOTS)

    def _clear(self, slots: int, words: int) -> None:
        self._slots, self._records = np.zeros(slots, np.uint32), np.empty(words, np.int64)
        self._count, self._end = 0, 1

    def codes(self, cells: Any, code_of: Callable[[Any], int]) -> Array:
        """The code of each cell of an array with no nulls. `code_of` is asked about those that are new."""
        data, offsets = _bytes_of(cells)
        codes, new_rows, new_records = np.empty((3, len(cells)), np.int64)
        while True:
            if (needed := self._end + len(data) // _WORD + (_CELL + 1) * len(cells)) > len(self._records):
                self._records = np.concatenate([self._records[: self._end], np.empty(needed, np.int64)])
            room = len(self._slots) // 2 - self._count
            found, end = _look_up(
                data, offsets, self._slots, self._records, self._end, codes, new_rows[:room], new_records
            )
            if found != _FULL:
                break
            self._clear(_GROWTH * len(self._slots), len(self._records))
        if found:
            rows = pa.Array.from_buffers(pa.int64(), found, [None, pa.py_buffer(new_rows)])
            new_codes = np.fromiter(map(code_of, cells.take(rows).to_pylist()), np.int64, found)
            self._records[new_records[:found] + _CODE] = new_codes
            self._count, self._end = self._count + found, end
            is_new = codes < 0
            codes[is_new] = new_codes[~codes[is_new]]
        return codes

    def __len__(self) -> int:
        return self._count


def _bytes_of(cells: Any) -> tuple[Array, Array]:
    """The cells' bytes, with a word to spare after them, and where each cell starts and the last one ends."""
    if cells.type == pa.string():
        offsets = np.frombuffer(cells.buffers()[1], np.int32)[cells.offset :][: len(cells) + 1].astype(np.int64)
    else:
        width = cells.type.byte_width
        offsets = np.arange(cells.offset * width, (cells.offset + len(cells) + 1) * width, width)
    data = np.frombuffer(cells.buffers()[-1] or b"", np.uint8)[offsets[0] : offsets[-1]]
    offsets -= offsets[0]
    return np.concatenate([data, np.zeros(_WORD, np.uint8)]), offsets


@callee
def _word(data: Array, start: int, stop: int) -> np.uint64:
    """Up to eight bytes as one number. Reading all eight and masking them compiles to a single load."""
    word = np.uint64(0)
    for byte in range(_WORD):
        word |= np.uint64(data[np.uint64(start) + np.uint64(byte)]) << np.uint64(8 * byte)
    return word & (~np.uint64(0) >> np.uint64(8 * max(0, _WORD - (stop - start))))


@kernel
def _look_up(
    data: Array, offsets: Array, slots: Out, records: Out, end: int, codes: Out, rows: Out, places: Out
) -> tuple[int, int]:
    """Fill in `codes`, with ~k for the k-th new spelling, whose first row and record go in `rows` and `places`.

    Returns how many are new, or `_FULL` if `rows` cannot hold them, and where the records now end.
    """
    mask, found, words = len(slots) - 1, 0, records.view(np.uint64)
    homes = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        mixed = np.uint64(offsets[row + 1] - offsets[row])
        for at in range(offsets[row], offsets[row + 1], _WORD):
            mixed = (mixed ^ _word(data, at, offsets[row + 1])) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        homes[row] = np.int64((mixed * _MIXER) >> np.uint64(32)) & mask
    for row in range(len(codes)):
        start, stop, slot = offsets[row], offsets[row + 1], homes[row]
        record = np.int64(slots[slot])
        while record:
            is_equal, at, place = records[record + _LENGTH] == stop - start, start, record + _CELL
            while is_equal and at < stop:
                is_equal, at, place = words[place] == _word(data, at, stop), at + _WORD, place + 1
            if is_equal:
                break
            slot = (slot + 1) & mask
            record = np.int64(slots[slot])
        if not record:
            if found == len(rows):
                return _FULL, end
            record = slots[slot] = places[found] = np.int64(end)
            records[record + _LENGTH], records[record + _CODE], rows[found] = stop - start, ~found, row
            found, end = found + 1, end + _CELL
            for at in range(start, stop, _WORD):
                words[end] = _word(data, at, stop)
                end += 1
        codes[row] = records[record + _CODE]
    return found, end
