"""What can go wrong. Each of these classes is a `ValueError`."""

import contextlib
from collections.abc import Iterator, Sequence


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


class StateError(ValueError):
    """A metric that cannot be changed, because it is a view of another; or read, because a change was interrupted."""


class NoIntervalError(ValueError):
    """A metric whose state supports no sound confidence interval."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports that an optional extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        install = f'pip install ".[{extra}]"'
        raise ImportError(f"{error.name} is not installed; in a clone of streammetrics, run: {install}") from error
