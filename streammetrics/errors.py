"""What can go wrong. Every error is a `ValueError`."""

from collections.abc import Sequence


class DataError(ValueError):
    """A batch that cannot be counted. The metric is as it was before the call.

    Where particular rows are at fault, `rows` lists them as the caller numbered them, `argument` names
    the input, `value` is the first bad value and `reason` says what is wrong with it.
    """

    argument: str | None = None
    rows: Sequence[int] = ()
    value: object = None
    reason: str = ""


class MergeError(ValueError):
    """Two metrics whose settings or data do not match. Both are as they were before the call."""


class FormatError(ValueError):
    """Bytes that are not a whole saved metric which this version can read."""


class NoIntervalError(ValueError):
    """A metric whose state supports no sound confidence interval."""
