"""The arguments of `update`, before any is converted: which of them a metric reads, and the columns of a key."""

from collections.abc import Callable, Mapping
from typing import Any

from ..errors import DataError
from .columns import Column
from .needs import Needs
from .ragged import is_sequence

ARGUMENTS = ("y_true", "y_pred", "y_score", "sample_weight", "mask", "group", "time", "values")


def wanted(needs: Needs, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that this metric reads, with a batch given as one object taken apart."""
    for name, wrapper in (("group", "Grouped"), ("time", "Windowed")):
        if name in given and not getattr(needs, name):
            raise DataError(f"{name}= was given to a metric that would ignore it; wrap it in {wrapper}")
    if "values" in given and not needs.values:
        raise DataError("values= was given to a metric that would ignore it; it is for Mean, Min, Max and Sum")
    if "y_pred" not in given and "y_score" not in given:
        given = _unpacked(needs, given.pop("y_true", None)) | given
    elif not needs.compares:
        raise DataError("this metric takes one column of values; pass weights as sample_weight=")
    if "y_pred" in given and "y_score" in given:
        if not needs.scores:
            del given["y_score"]
        elif not (needs.numbers or needs.labels):
            del given["y_pred"]
    if needs.compares and "y_pred" not in given and "y_score" not in given:
        raise DataError(
            "the batch has no predictions: call update(y_true, y_pred), or pass a (y_true, y_pred) "
            "tuple or a table with columns y_true and y_pred or y_score"
        )
    if needs.values and needs.compares and "values" not in given:
        raise DataError(
            "beside metrics of predictions, Mean, Min, Max or Sum would read the true labels; give it a number "
            "a row with values=, such as each row's loss"
        )
    if not needs.compares and given.get("y_true") is None and "values" in given:
        given["y_true"] = given.pop("values")
    for name in ("y_true", "group", "time"):
        if given.get(name) is None and getattr(needs, name, True):
            raise DataError(f"the batch has no {name}; pass it as an argument or a column of that name")
    return given


def _unpacked(needs: Needs, whole: Any) -> dict[str, Any]:
    if needs.compares and isinstance(whole, tuple) and len(whole) == 2:
        return {"y_true": whole[0], "y_pred": whole[1]}
    names = whole if isinstance(whole, Mapping) else column_names(whole)
    if names is None:
        return {"y_true": whole}
    unread = [name for name in ("group", "time", "values") if not getattr(needs, name)]
    unread += [] if needs.compares else ["y_pred", "y_score"]
    return {n: whole[n] for n in ARGUMENTS if n in names and n not in unread and whole[n] is not None}


def column_names(table: Any) -> list[Any] | None:
    """The names in a DataFrame, an Arrow table or a record array; None for anything else."""
    for owner, attribute in ((table, "column_names"), (table, "columns"), (getattr(table, "dtype", 0), "names")):
        if (names := getattr(owner, attribute, None)) is not None:
            return list(names)
    return None


def key_columns(group: Any, convert: Callable[[Any, str], Column], is_one_sample: bool) -> tuple[Column, ...]:
    """From one column, a table or a tuple of columns, or a list with a tuple for each sample."""
    if (names := column_names(group)) is not None:
        columns = [group[name] for name in names]
    elif type(group) is tuple:
        # A tuple of scalars is how PyTorch collates a column of text.
        columns = list(group) if is_one_sample or any(map(is_sequence, group)) else [list(group)]
    elif type(group) is list and group and all(type(key) is tuple and len(key) == len(group[0]) for key in group):
        columns = list(map(list, zip(*group, strict=True)))  # as a matrix, they could pass for a key for each token
    else:
        columns = [group]
    return tuple(convert(values, "group") for values in columns)
