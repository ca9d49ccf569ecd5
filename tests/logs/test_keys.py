"""Keys are coded once for a whole run, in bounded memory, whatever type brings them."""

import random

import pyarrow as pa
import pytest

from streammetrics.logs import keys
from streammetrics.logs.keys import KeyReader


def decoded(column):
    return [column.names[code] for code in column.codes]


def test_every_block_shares_one_list_of_distinct_names():
    rng, reader, names = random.Random(0), KeyReader(fold=False), None
    pool = ["".join(rng.choices("abé", k=rng.randrange(1, 30))) for _ in range(9000)]
    for size in (5, 3000, 20000, 100):
        cells = [rng.choice([key, key, f" {key}", None, ""]) for key in rng.choices(pool, k=size)]
        plain = pa.array(["x", *cells])[1:]
        column = reader.read(pa.chunked_array([plain[:2], plain[2:2], plain[2:]]))
        assert decoded(column) == [(cell or "").strip() or None for cell in cells]
        assert decoded(reader.read(plain.dictionary_encode())) == decoded(column)
        assert column.names is (names := names or column.names)
        assert len(set(names)) == len(names)


def test_a_key_is_the_same_in_every_type():
    reader = KeyReader(fold=False)
    for kind in (pa.int8(), pa.int64(), pa.uint64(), pa.float64()):
        assert decoded(reader.read(pa.array([1, 97, None, 7, 97], kind)[1:])) == ["97", None, "7", "97"]
    column = reader.read(pa.array(["a", "7", "97"]))
    assert decoded(column) == ["a", "7", "97"]
    assert len(column.names) == 4
    assert decoded(reader.read(pa.nulls(2))) == [None, None]


@pytest.mark.parametrize("spell", [str, lambda number: "a" + " " * number], ids=["keys", "spellings"])
def test_ever_new_cells_are_forgotten(monkeypatch, spell):
    monkeypatch.setattr(keys, "_MOST_CODED", 50)
    reader, lists = KeyReader(fold=False), []
    for start in range(0, 300, 30):
        cells = [spell(number) for number in range(start, start + 30)]
        column = reader.read(pa.array(cells))
        assert decoded(column) == [cell.strip() for cell in cells]
        lists.append(column.names)
    assert max(map(len, lists)) <= 80
    assert lists[0] is not lists[-1]
