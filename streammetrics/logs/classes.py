"""Score columns that are named for their classes, such as `prob_cat` and `prob_dog`."""

import itertools
from collections.abc import Iterator, Sequence

from ..batch import Label
from ..errors import DataError
from ..messages import Message, Setting
from .labels import label, trimmed


def classes_named_by(columns: Sequence[str], found: Sequence[Label]) -> list[Label] | None:
    """The class of each column, given some true labels; None where the columns stand for 0, 1, 2 and so on.

    >>> classes_named_by(["p_cat", "p_cow"], ["cow"]), classes_named_by(["p_cat", "p_cow"], [0, 1])
    (['cat', 'cow'], None)
    """
    if any(isinstance(name, str) for name in found):
        wanted = set(map(_spelling, found))
        best = max(_readings(columns), key=lambda names: len(wanted & set(map(_spelling, names))), default=[])
        return list(best) if wanted & set(map(_spelling, best)) else None
    places = list(range(len(columns)))
    for names in _readings(columns):
        numbers = [int(name) if name.isdecimal() else label(name) for name in names]
        if all(isinstance(number, int) for number in numbers) and len(set(numbers)) == len(numbers):
            break
    else:
        return None
    if numbers == places or (set(found) - set(numbers)) & set(places):
        return None
    if set(found) <= set(places) != set(numbers):
        raise DataError(
            Message(
                f"the scores {', '.join(columns)} may be those of the classes that they name, or of the classes from "
                "0 up; say which with ",
                Setting("labels", numbers),
                " or ",
                Setting("labels", places),
            )
        )
    return numbers


def check_order(columns: Sequence[str], labels: Sequence[Label]) -> None:
    """Refuse labels that would give one class the scores of a column named for another."""
    given = list(map(_spelling, labels))
    for names in _readings(columns):
        named = list(map(_spelling, names))
        # Columns numbered from 1 may well be those of the classes from 0.
        are_classes = isinstance(labels[0], str) or set(named) == set(given)
        for column, name, expected, meant in zip(columns, named, given, labels, strict=True):
            if are_classes and name != expected and name in given:
                problem = f" gives the column {column!r} to the class {meant!r}, though it is named for another"
                raise DataError(Message(Setting("labels"), problem, "; list both in the same order"))


def _spelling(name: Label) -> str:
    return str(label(trimmed(str(name)))).casefold()


def _readings(columns: Sequence[str]) -> Iterator[list[str]]:
    """The names less some of what they all begin and end with, the longest first. No number is cut in two."""
    starts, ends = _cuts(columns), _cuts([name[::-1] for name in columns])
    for start, end in itertools.product(starts, ends):
        names = [trimmed(name[start : len(name) - end]) for name in columns]
        if all(names) and len(set(names)) == len(names):
            yield names


def _cuts(names: Sequence[str]) -> list[int]:
    """The lengths of the beginnings that all the names share."""
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    cuts = range(1, len(list(shared)) + 1)
    return [0, *(cut for cut in cuts if not any(name[cut - 1 : cut + 1].isdecimal() for name in names))]
