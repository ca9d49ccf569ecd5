"""Anything array-like in, checked arrays out, once per update."""

from .batch import Batch
from .columns import Categorical
from .needs import Needs
from .reader import BatchReader
from .schema import Label, Schema
from .segments import Segments

__all__ = ["Batch", "BatchReader", "Categorical", "Label", "Needs", "Schema", "Segments"]
