"""The last stage: giving typed rows to a metric, and accounting for those that it cannot take."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from ..batch.layout import Layout
from ..batch.rows import MISSING
from ..compose.views import needs_of
from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting, for_command_line
from ..metric import Metric
from .cursor import Cursor
from .typed import Fault, TypedRows, located

UNLABELLED = "no label"
_FEWEST_JUDGED = 10  # in a smaller file among others, a few slips may well be most of the rows


def count(metric: Metric, rows: TypedRows, skip_bad_rows: bool) -> Counter[str] | Fault:
    """Update the metric, and return how many rows were skipped for each reason.

    Or change nothing, and return the first fault that may not be skipped.
    """
    skipped: Counter[str] = Counter()
    faults, keep, first = sorted(rows.faults, key=lambda fault: fault.skippable), rows.keep.copy(), None
    for doubt in (
        fault for fault in faults if not fault.skippable
    ):  # it concerns other rows too, so no filter hides it
        keep[doubt.rows] = True
    while fault := faults.pop(0) if faults else _attempt(metric, rows, keep):
        bad = fault.rows[keep[fault.rows]]
        if not len(bad):
            continue
        if skip_bad_rows and fault.skippable:
            skipped[f"{rows.column_of(fault)} {cause(fault.reason)}"] += len(bad)
            keep[bad] = False
            continue
        # Go on through the rows before it, on a copy, in case one of them is bad in another way.
        metric, first = metric if first else metric.copy(), fault._replace(rows=bad)
        keep[bad[0] :] = False
    return first or skipped


def _attempt(metric: Metric, rows: TypedRows, keep: Array) -> Fault | None:
    """Update with the rows to `keep`."""
    if not keep.any():
        return None
    mask = None if keep.all() else keep
    if rows.labelled_cells is not None:
        mask = rows.labelled_cells & keep[:, None]
    try:
        metric.update(**rows.arguments, mask=mask)
    except DataError as error:
        if not error.rows:
            raise
        # Each of our rows may be several of the metric's, such as the tokens of a sentence.
        each = Layout.of(tuple(rows.arguments["y_true"].shape), needs_of(metric)).sample_sizes
        return Fault(np.unique(np.array(error.rows) // each), error.argument or "", error.reason, value=error.value)
    return None


def cause(reason: str) -> str:
    """A reason less its advice, in words that suit both Python and the command line, since they are saved."""
    return for_command_line(reason, lambda setting: "the " + setting.name.replace("_", " ")).partition(";")[0]


def refusal(rows: TypedRows, fault: Fault, could_skip_cells: bool) -> DataError:
    """`could_skip_cells` is whether `skip_unlabelled` would leave out single cells that now stop the run."""
    row, name = int(fault.rows[0]), rows.column_of(fault)
    subject = f"{rows.place(row)}: column {name!r}"
    if fault.reason == MISSING:
        if could_skip_cells and rows.unlabelled(partly=True)[row] and not rows.unlabelled()[row]:
            mends = Message(
                "leave out such cells with ",
                Setting("skip_unlabelled", True),
                ", or their rows with ",
                Setting("skip_bad_rows", True),
            )
            return located(Message(f"{subject} has no value for some of its outputs or labels; ", mends))
        mend = Setting("skip_unlabelled" if rows.unlabelled()[row] else "skip_bad_rows", True)
        return located(Message(f"{subject} has no value; leave such rows out with ", mend))
    return located(Message(f"{subject} holds {rows.value_of(fault)!r:.80}, which ", fault.reason))


def check_inputs(cursors: Iterable[Cursor]) -> None:
    """Judge each input by itself, since the sound ones may outweigh one that was misread."""
    for cursor in cursors:
        if cursor.skipped and cursor.rows - cursor.skipped.get(UNLABELLED, 0) >= _FEWEST_JUDGED:
            check_skipped(cursor.rows, cursor.skipped, f"{cursor.name}: ")


def check_skipped(rows_read: int, skipped: Mapping[str, int], where: str = "") -> None:
    """Refuse a result that lost most of its labelled rows for one reason: they are not slips, but a misreading."""
    bad = {reason: rows for reason, rows in skipped.items() if reason != UNLABELLED}
    if not bad:
        return
    total = rows_read - skipped.get(UNLABELLED, 0)
    reason, rows = max(bad.items(), key=lambda item: item[1])
    if 2 * rows > total:
        raise DataError(
            Message(
                f"{where}{rows:,} of {total:,} rows were skipped for one reason ({reason}), so the rest would "
                "mislead; without ",
                Setting("skip_bad_rows", True),
                ", the run names the first bad row and its mend",
            )
        )


def describe_skipped(skipped: Mapping[str, int]) -> str:
    reasons = "; ".join(f"{rows:,}: {reason}" for reason, rows in sorted(skipped.items(), key=lambda item: -item[1]))
    total = sum(skipped.values())
    return f"skipped {total:,} row{'s' * (total != 1)} ({reasons})"
