"""The arguments that a run must repeat to resume from a checkpoint."""

from typing import Any

from .request import Columns, Options
from .values import NULLS

# These may change between runs, or follow from the metric's settings, which a checkpoint holds anyway.
_UNRECORDED = ("skip_unlabelled", "skip_bad_rows", "allow_copies", "task", "scores", "values")


def checkpoint_arguments(columns: Columns, options: Options) -> dict[str, Any]:
    """What a checkpoint records of how its rows were read, as plain values."""
    recorded = {name: value for name, value in vars(options).items() if value} | columns.arguments
    if options.na_values is not None:
        recorded["na_values"] = sorted(options.na_values)
    return {name: value for name, value in recorded.items() if name not in _UNRECORDED}


def changes_meaning(name: str, then: Any, now: Any) -> bool:
    """Whether rows read with one value of a checkpoint's argument cannot be added to those read with another."""
    if name == "na_values" and then is None:
        # The run stopped at the first of these markers, so no row that it counted held one.
        return not NULLS.issuperset(now or ())
    return bool(then != now)
