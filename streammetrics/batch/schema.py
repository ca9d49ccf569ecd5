"""What every batch of one metric must agree on, such as its number of outputs. The first to tell, sets it."""

import functools
from typing import Any

Label = int | str
Schema = dict[str, Any]
"""Each entry's name is also what a message calls it, and is saved with the state."""

OUTPUTS = "number of outputs"
SCORE_COLUMNS = "number of score columns"
LABEL_COLUMNS = "number of labels"
GROUP_COLUMNS = "number of group columns"
LABEL_KIND = "kind of label"
TEXT, NUMBERS = "text", "numbers"
_NEGATIVE = "label other than "
_WIDTHS = OUTPUTS, SCORE_COLUMNS, LABEL_COLUMNS, GROUP_COLUMNS


@functools.cache
def negative_label(pos_label: Label | None) -> str:
    """The name of the entry that holds a binary task's other label."""
    return f"{_NEGATIVE}{1 if pos_label is None else pos_label!r}"


def agree(known: Schema, name: str, value: Any, error: type[ValueError]) -> None:
    """Raise `error` unless `value` is what earlier rows gave for this entry."""
    if known.get(name, value) != value:
        raise error(f"the {name} is {value!r} here, but {known[name]!r} in the metric's settings or earlier rows")


def checked_schema(saved: Any) -> Schema:
    """A loaded schema, once each entry is known to be of its kind."""
    for name, value in saved.items():
        if name.startswith(_NEGATIVE):
            is_sound = type(value) is (str if saved.get(LABEL_KIND) == TEXT else int)
        elif name == LABEL_KIND:
            is_sound = value in (TEXT, NUMBERS)
        else:
            is_sound = name in _WIDTHS and type(value) is int and value > 0
        if not is_sound:
            raise ValueError(f"the {name!r:.80} is {value!r:.80}")
    return dict(saved)
