"""The two labels of a binary task. A third is never taken for a bad row unless the settings say which two are meant."""

from ..batch import Label
from ..batch.columns import Categorical, Column, plain
from ..kernel import Array
from ..messages import Advice, Message, Setting
from .needs import Needs
from .typed import TypedRows, holding

_NEGATIVES = (0, -1)
"""What the other label may be, when the positive one is 1 by default."""
_USUAL = (*_NEGATIVES, 1)
_MENDS = Message(
    "if one marks rows that have no label, name it with ",
    Setting("na_values"),
    " and pass ",
    Setting("skip_unlabelled", True),
    "; more classes need ",
    Advice("a multiclass metric", "--task multiclass"),
    ", with predicted labels or a score for each class",
)


class TwoLabels:
    """Checks the truth of block after block. `negative` is the other label in the rows counted before."""

    def __init__(self, needs: Needs, negative: Label | None) -> None:
        self._needs = needs
        self._seen = [*needs.positives, *([] if negative is None else [negative])]

    def check(self, rows: TypedRows) -> None:
        needs, truth = self._needs, rows.labels
        if truth is None:
            return
        in_play = rows.in_play(needs.ignored)
        if needs.pair:
            reason = Message(f"is neither {needs.pair[0]!r} nor {needs.pair[1]!r}; ", _MENDS)
            return rows.blame(in_play & ~holding(truth, needs.pair), "y_true", reason)
        new = _new_labels(truth, in_play, self._seen)
        if not needs.positives and not set(new) <= set(_USUAL):
            odd = in_play & ~holding(truth, _USUAL)
            if any(label in _NEGATIVES for label in self._seen) or holding(truth, _NEGATIVES)[in_play].any():
                rows.blame(odd, "y_true", Message("is not 0, -1 or 1; ", _MENDS))
                new = _new_labels(truth, in_play & ~odd, self._seen)
            elif needs.scores:
                reason = Message("is not 0, -1 or 1; name the positive label with ", Setting("pos_label"))
                return rows.blame(odd, "y_true", reason, skippable=False)
        labels = [*self._seen, *new]
        if set(_NEGATIVES) <= set(labels) and not needs.positives:
            labels = list(_USUAL)
        if len(labels) <= 2:
            self._seen = labels
        elif new:
            rows.blame(in_play & holding(truth, new[-1:]), "y_true", self._third(labels), skippable=False)

    def _third(self, labels: list[Label]) -> Message:
        first, second, third = sorted(labels[:3], key=lambda label: (isinstance(label, str), label))
        positive = [", counting ", Setting("pos_label", self._needs.positives[0])] if self._needs.positives else []
        return Message(
            f"makes three labels in a binary task: {first!r:.60}, {second!r:.60} and {third!r:.60}",
            *positive,  # type: ignore[arg-type]
            "; if one is a slip, name the right two with ",
            Setting("labels"),
            " and pass ",
            Setting("skip_bad_rows", True),
            "; ",
            _MENDS,
        )


def _new_labels(truth: Column, in_play: Array, seen: list[Label]) -> list[Label]:
    """The labels beyond those `seen`, in the order of their first rows, until there are three in all."""
    codes = truth.codes if isinstance(truth, Categorical) else truth
    new: list[Label] = []
    rest = in_play.copy()
    while len(seen) + len(new) < 3 and rest[row := rest.argmax()]:
        rest &= codes != codes[row]
        label = plain(truth.names[codes[row]] if isinstance(truth, Categorical) else codes[row])
        if isinstance(label, bool) or (isinstance(label, float) and label.is_integer()):
            label = int(label)
        if label not in seen and label not in new:
            new.append(label)
    return new
