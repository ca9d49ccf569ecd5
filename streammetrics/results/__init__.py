"""What formulas give: values for every slot at once, and the table of columns that every output reads."""

from .table import NULL_GROUP, KeyField, Record, Results, constant
from .values import ByLabel, Entries, Fields, NumberOrArray, Objects, Scalars, Values

__all__ = [
    "NULL_GROUP",
    "ByLabel",
    "Entries",
    "Fields",
    "KeyField",
    "NumberOrArray",
    "Objects",
    "Record",
    "Results",
    "Scalars",
    "Values",
    "constant",
]
