"""Lists of sequences that differ in length, such as the tags of each sentence, as flat columns."""

import contextlib
import itertools
import struct
import sys
from typing import Any

import numpy as np

from ..errors import DataError
from .columns import Column, column, take


def sequences(values: Any) -> list[Any] | None:
    """The sequence of each sample, or None if the argument is not a list of sequences."""
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    if not is_sequence(values) or not len(values) or not is_sequence(next(iter(values))):
        return None
    samples = list(values)
    one_of_each_type = dict(zip(map(type, samples), samples, strict=True)).values()
    return samples if all(map(is_sequence, one_of_each_type)) else None


def is_sequence(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | dict) and getattr(values, "ndim", 1) > 0


def uneven_lengths(values: Any) -> list[int] | None:
    """The length of each sample, if the argument is sequences that differ in it."""
    lengths = _lengths(sequences(values) or [])
    return lengths if len(set(lengths)) > 1 else None


def _lengths(samples: list[Any]) -> list[int]:
    with contextlib.suppress(AttributeError, IndexError):
        return [sample.shape[0] for sample in samples]  # for a tensor, several times as fast as `len`
    try:
        return list(map(len, samples))
    except TypeError:
        raise DataError("a list of sequences has a single value among them") from None


def flattened(values: Any, name: str, lengths: list[int]) -> Column:
    """An argument with an entry for each token, end to end. One for each sample is repeated; a scalar stays."""
    samples = sequences(values)
    if samples is None:
        whole = column(values, name)
        if name.startswith("y_") or name == "values":
            raise DataError(f"y_true has a sequence for each sample, so {name} needs one too")
        if not whole.ndim:
            return whole
        _check_count(len(whole), name, lengths)
        return take(whole, np.arange(len(lengths)).repeat(lengths))
    if name != "y_true" and (own := _lengths(samples)) != lengths:
        _check_count(len(own), name, lengths)
        at = np.argmax(np.not_equal(own, lengths))
        raise DataError(f"sample {at} has length {own[at]} in {name}, but {lengths[at]} in y_true")
    try:
        joined = _joined(
            list(itertools.compress(samples, lengths)), sum(lengths)
        )  # an empty one has no type of its own
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"the samples of {name} cannot be put end to end: {error}") from None
    return column(joined, name)


def _check_count(samples: int, name: str, lengths: list[int]) -> None:
    if samples != len(lengths):
        raise DataError(f"{name} has {samples} samples, but y_true has {len(lengths)}")


def _joined(samples: list[Any], size: int) -> Any:
    if hasattr(samples[0], "detach"):
        return sys.modules["torch"].cat(samples)
    if all(type(sample) is np.ndarray and sample.dtype == samples[0].dtype for sample in samples):
        return np.concatenate(samples)
    tokens: list[Any] = []
    for sample in samples:
        tokens.extend(sample)
    if type(tokens[0]) is int:
        with contextlib.suppress(struct.error):  # three times as fast as NumPy, if all are whole numbers
            return np.frombuffer(struct.pack(f"{size}q", *tokens), np.int64)
    return tokens
