"""Anything array-like in, checked arrays out, once per update."""

from .batch import Batch, Label
from .columns import Coded
from .reading import Reading
from .rows import Facts, agree

__all__ = ["Batch", "Coded", "Facts", "Label", "Reading", "agree"]
