"""Lists of sequences that differ in length, such as the tags of each sentence, as flat columns."""

import itertools
import sys
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import IntArray
from .columns import Column, column, take


def sequences(values: Any) -> list[Any] | None:
    """The sequence of each sample, or None if the argument is not a list of sequences."""
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    if not is_sequence(values) or not len(values) or not is_sequence(next(iter(values))):
        return None
    samples = list(values)
    return samples if all(map(is_sequence, samples)) else None


def is_sequence(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | dict) and getattr(values, "ndim", 1) > 0


def lengths_of(samples: list[Any]) -> IntArray:
    return np.fromiter(map(len, samples), np.int64, len(samples))


def flattened(values: Any, name: str, lengths: IntArray) -> Column:
    """An argument with an entry for each token, end to end. An entry for each sample is repeated, and a scalar stays."""
    samples = sequences(values)
    if samples is None:
        whole = column(values, name)
        if name.startswith("y_") or name == "values":
            raise DataError(f"y_true has a sequence for each sample, so {name} needs one too")
        if not whole.ndim:
            return whole
        _check_count(len(whole), name, lengths)
        return take(whole, np.arange(len(lengths)).repeat(lengths))
    _check_count(len(samples), name, lengths)
    if (differs := lengths_of(samples) != lengths).any():
        at = differs.argmax()
        raise DataError(f"sample {at} has length {len(samples[at])} in {name}, but {lengths[at]} in y_true")
    samples = [sample for sample in samples if len(sample)]  # an empty one has no type of its own
    try:
        return column(_joined(samples), name)
    except DataError:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"the samples of {name} cannot be put end to end: {error}") from None


def _check_count(samples: int, name: str, lengths: IntArray) -> None:
    if samples != len(lengths):
        raise DataError(f"{name} has {samples} samples, but y_true has {len(lengths)}")


def _joined(samples: list[Any]) -> Any:
    if hasattr(samples[0], "detach"):
        return sys.modules["torch"].cat(samples)
    if all(type(sample) is np.ndarray and sample.dtype == samples[0].dtype for sample in samples):
        return np.concatenate(samples)
    return list(itertools.chain.from_iterable(samples))
