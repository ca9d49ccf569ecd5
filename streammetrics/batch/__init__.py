"""Anything array-like in, checked arrays out, once per update."""

from .batch import Batch, Label
from .columns import Categorical
from .reading import Reading
from .rows import Facts, agree

__all__ = ["Batch", "Categorical", "Facts", "Label", "Reading", "agree"]
