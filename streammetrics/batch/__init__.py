"""Anything array-like in, checked arrays out, once per update."""

from .batch import Batch, Facts, Label, agree
from .columns import Coded
from .reading import Reading

__all__ = ["Batch", "Coded", "Facts", "Label", "Reading", "agree"]
