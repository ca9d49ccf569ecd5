"""A batch's rows by sample, such as an image's pixels, for metrics that give each sample a value of its own."""

from typing import NamedTuple

import numpy as np

from ..errors import DataError
from .batch import Batch
from .segments import Segments


class Samples(NamedTuple):
    """The samples that still have rows, in their order. A sample is an index on the first axis of `y_true`."""

    rows: Segments
    """The sample of each row. A sample's rows lie together."""
    firsts: Batch
    """The first row of each sample, which has its weight."""
    segments: Segments | None
    """The samples by group and window."""


def by_sample(batch: Batch, segments: Segments | None) -> Samples:
    """For a metric whose `Needs` has `samples`. A sample must have one weight, group and window."""
    offered = batch.sample_sizes
    ends = np.cumsum(offered) if isinstance(offered, np.ndarray) else np.arange(offered, batch.offered + 1, offered)
    if isinstance(origin := batch.origin(), np.ndarray):
        ends = np.searchsorted(origin, ends)
    sizes = np.diff(ends, prepend=0)
    starts, sizes = (ends - sizes)[sizes > 0], sizes[sizes > 0]
    codes = None if segments is None else segments.codes
    for name, values in (("weight", batch.sample_weight), ("group or window", codes)):
        if values is not None and (values != values[starts].repeat(sizes)).any():
            raise DataError(
                f"this metric gives each sample one value, but the {name} varies inside a sample; "
                "pass one for each sample on the first axis"
            )
    if codes is not None:
        segments = Segments(codes[starts], np.bincount(codes[starts]))
    return Samples(Segments(np.arange(len(sizes)).repeat(sizes), sizes), batch.take(starts), segments)
