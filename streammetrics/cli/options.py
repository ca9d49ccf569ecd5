"""The options of the commands, in records by subject."""

import contextlib
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

from ..compose.grouped import MOST_GROUPS, Grouped
from ..compose.windowed import Windowed
from ..logs.request import Task
from ..metric import Metric


def option(name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False, **limits)


Save = Annotated[str | None, option("--save", "FILE", "Save the state, for merge, show or streammetrics.load.")]
AllowCopies = Annotated[bool, option("--allow-copies", None, "Count files with equal contents, each in full.")]


@dataclass(frozen=True)
class Measuring:
    """The task, its columns and its metrics."""

    task: Annotated[Task, typer.Option(help="Sets the usual metrics.")]
    true: Annotated[
        list[str], option("--true", "COL", "The true values; for regression, one an output. Dots reach nested fields.")
    ]
    pred: Annotated[
        list[str] | None, option("--pred", "COL", "The predicted values or labels: one for each --true.")
    ] = None
    score: Annotated[
        list[str] | None, option("--score", "COL", "The positive class's score; or one a class, or a column of lists.")
    ] = None
    weight: Annotated[str | None, option("--weight", "COL", "The sample weights.")] = None
    metric: Annotated[
        list[str] | None, option("--metric", "NAME", "Instead of the usual ones: roc_auc, 'fbeta_score(beta=2)'.")
    ] = None
    threshold: Annotated[float | None, option("--threshold", "T", "A score from T up is positive. Default 0.5.")] = None
    pos_label: Annotated[str | None, option("--pos-label", "L", "The positive label. Default 1 or true.")] = None
    labels: Annotated[str | None, option("--labels", "A,B,...", "The classes, in the order of the scores.")] = None
    text_labels: Annotated[bool, option("--text-labels", None, "Read labels as text, even 1 and 2.")] = False
    from_logits: Annotated[bool, option("--from-logits", None, "The scores are logits.")] = False
    raw_scores: Annotated[bool, option("--raw-scores", None, "The scores are neither probabilities nor logits.")] = (
        False
    )
    capacity: Annotated[int | None, option("--capacity", "N", "Distinct values that a sketch holds exactly.")] = None


@dataclass(frozen=True)
class Splitting:
    """Groups and windows."""

    by: Annotated[list[str] | None, option("--by", "COL", "Report each value of this column.")] = None
    fold_keys: Annotated[bool, option("--fold-keys", None, "Make one group of Lyon and LYON, or 7 and 7.0.")] = False
    max_groups: Annotated[
        int, option("--max-groups", "N", "Refuse more groups than this. Default 1000000.", min=1, max=2**31)
    ] = MOST_GROUPS
    time: Annotated[str | None, option("--time", "COL", "The times, for --window.")] = None
    window: Annotated[str | None, option("--window", "SIZE", "Report each window: 1h, or 1000 for steps.")] = None
    step: Annotated[str | None, option("--step", "SIZE", "Start a sliding window this often.")] = None
    keep: Annotated[int | None, option("--keep", "N", "Retain only the newest N windows.")] = None
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, typer.Option(help="What numeric times count.")] = None
    time_format: Annotated[str | None, option("--time-format", "F", "For other than ISO times: '%d/%m/%Y %H:%M'.")] = (
        None
    )

    def __post_init__(self) -> None:
        needs_time = self.step or self.keep is not None or self.time_unit or self.time_format
        if bool(self.time) != bool(self.window) or (needs_time and not self.time):
            raise ValueError("--time and --window go together, and the other window options need them")

    def applied_to(self, metric: Metric) -> Metric:
        if self.by:
            metric = Grouped(metric, max_groups=self.max_groups)
        if self.window:
            return Windowed(metric, _size(self.window), step=_size(self.step), keep=self.keep, unit=self.time_unit)
        return metric


def _size(text: str | None) -> Any:
    with contextlib.suppress(ValueError):
        return text and (int(text) if text.isdigit() else float(text))
    return text


@dataclass(frozen=True)
class Parsing:
    """What a file cannot say for itself, and which rows may be left out."""

    format: Annotated[
        Literal["csv", "jsonl", "parquet"] | None, typer.Option(help="Default: by name, then content.")
    ] = None
    encoding: Annotated[str | None, option("--encoding", "E", "Default utf-8.")] = None
    decimal: Annotated[
        str | None, option("--decimal", ".|,", "The decimal mark, where the file leaves it unclear.")
    ] = None
    quotes: Annotated[
        Literal["doubled", "backslash", "none"] | None,
        typer.Option(
            help="How CSV writes a quote inside a quoted cell: doubled (the default), backslash (as Spark does), "
            "or none if quotes are plain text."
        ),
    ] = None
    na_values: Annotated[
        str | None, option("--na-values", "A,B,...", "What marks a missing label: -1, NA. With '', NA is a class.")
    ] = None
    skip_unlabelled: Annotated[
        bool, option("--skip-unlabelled", None, "Skip rows, or single outputs or labels, with no true value.")
    ] = False
    skip_bad_rows: Annotated[bool, option("--skip-bad-rows", None, "Skip and count rows that cannot be used.")] = False


@dataclass(frozen=True)
class Running:
    """Which rows a run counts, and where."""

    allow_copies: AllowCopies = False
    follow: Annotated[bool, option("--follow", None, "Keep reading as the files grow and rotate.")] = False
    checkpoint: Annotated[str | None, option("--checkpoint", "FILE", "Resume from this file, and keep it current.")] = (
        None
    )
    accept_gap: Annotated[bool, option("--accept-gap", None, "Resume even though part of the log is lost.")] = False
    scheduler: Annotated[str | None, option("--scheduler", "ADDRESS", "Send the files to this Dask cluster.")] = None

    def __post_init__(self) -> None:
        if self.scheduler and (self.follow or self.checkpoint):
            raise ValueError("--scheduler reads finished files, so it takes no --follow or --checkpoint")


@dataclass(frozen=True)
class Showing:
    """The form of the result, and what it must meet."""

    json: Annotated[bool, option("--json", None, "Print records as JSON Lines.")] = False
    csv: Annotated[bool, option("--csv", None, "Print records as CSV.")] = False
    intervals: Annotated[bool, option("--intervals", None, "Add 95% confidence intervals.")] = False
    report: Annotated[str | None, option("--report", "FILE.html", "Write a self-contained page with plots.")] = None
    require: Annotated[
        list[str] | None, option("--require", "TEST", "Exit 1 unless the overall result passes: 'roc_auc>=0.8'.")
    ] = None

    def __post_init__(self) -> None:
        if self.json and self.csv:
            raise ValueError("give --json or --csv, not both")
