"""The three commands."""

import contextlib
import os
from typing import Annotated, Any, Literal

import typer

from ..compose.grouped import Grouped
from ..compose.keyed import overall
from ..compose.windowed import Windowed
from ..logs.labels import label
from ..logs.request import Columns, Options
from ..logs.result import RunResult, merged
from ..logs.run import Run
from ..metric import Metric
from .choices import collection
from .gate import requirements
from .output import Output, complain
from .watch import watch

app = typer.Typer(
    help="Evaluate prediction logs of any size, by segment and time window.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Json = Annotated[bool, _option("--json", None, "Print records as JSON Lines.")]
Csv = Annotated[bool, _option("--csv", None, "Print records as CSV.")]
Intervals = Annotated[bool, _option("--intervals", None, "Add 95% confidence intervals.")]
Require = Annotated[
    list[str] | None, _option("--require", "TEST", "Exit 1 unless the overall result passes: 'roc_auc>=0.8'.")
]
Report = Annotated[str | None, _option("--report", "FILE.html", "Write a self-contained page with plots.")]
Save = Annotated[str | None, _option("--save", "FILE", "Save the state, for merge, show or streammetrics.load.")]

_EXAMPLES = """\b
Examples:
  streammetrics evaluate log.csv --task binary --true label --score p
  streammetrics evaluate logs/ --task regression --true y --pred y_hat --by country --json
  streammetrics evaluate log.jsonl --task binary --true truth.label --score p \\
      --time ts --window 1h --follow --checkpoint log.ckpt
  streammetrics evaluate test.parquet --task multiclass --true y --pred y_hat --require 'f1_score>=0.9'
"""


@app.command(epilog=_EXAMPLES)
def evaluate(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="FILE|DIR|-...", help="CSV, JSON Lines or Parquet; text may be in gzip or zstd."),
    ],
    task: Annotated[
        Literal["regression", "binary", "multiclass", "multilabel"], typer.Option(help="Sets the usual metrics.")
    ],
    true: Annotated[str, _option("--true", "COL", "The true values. Dots reach nested fields.")],
    pred: Annotated[str | None, _option("--pred", "COL", "The predicted values or labels.")] = None,
    score: Annotated[
        list[str] | None, _option("--score", "COL", "The scores. For multiclass, one a class, or one column of lists.")
    ] = None,
    weight: Annotated[str | None, _option("--weight", "COL", "The sample weights.")] = None,
    metric: Annotated[
        list[str] | None, _option("--metric", "NAME", "Instead of the usual ones: roc_auc, 'fbeta_score(beta=2)'.")
    ] = None,
    threshold: Annotated[
        float | None, _option("--threshold", "T", "A score from T up is positive. Default 0.5.")
    ] = None,
    pos_label: Annotated[str | None, _option("--pos-label", "L", "The positive label. Default 1 or true.")] = None,
    labels: Annotated[str | None, _option("--labels", "A,B,...", "The classes, in the order of the scores.")] = None,
    text_labels: Annotated[bool, _option("--text-labels", None, "Read labels as text, even 1 and 2.")] = False,
    from_logits: Annotated[bool, _option("--from-logits", None, "The scores are logits.")] = False,
    capacity: Annotated[int | None, _option("--capacity", "N", "Distinct values that a sketch holds exactly.")] = None,
    by: Annotated[list[str] | None, _option("--by", "COL", "Report each value of this column.")] = None,
    max_groups: Annotated[int, _option("--max-groups", "N", "Refuse more groups than this. Default 100000.")] = 100_000,
    time: Annotated[str | None, _option("--time", "COL", "The times, for --window.")] = None,
    window: Annotated[str | None, _option("--window", "SIZE", "Report each window: 1h, or 1000 for steps.")] = None,
    step: Annotated[str | None, _option("--step", "SIZE", "Start a sliding window this often.")] = None,
    keep: Annotated[int | None, _option("--keep", "N", "Retain only the newest N windows.")] = None,
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, typer.Option(help="What numeric times count.")] = None,
    time_format: Annotated[
        str | None, _option("--time-format", "F", "For other than ISO times: '%d/%m/%Y %H:%M'.")
    ] = None,
    format: Annotated[
        Literal["csv", "jsonl", "parquet"] | None, typer.Option(help="Default: by name, then content.")
    ] = None,
    encoding: Annotated[str | None, _option("--encoding", "E", "Default utf-8.")] = None,
    decimal: Annotated[
        str | None, _option("--decimal", ".|,", "The decimal mark, where the file leaves it unclear.")
    ] = None,
    skip_unlabelled: Annotated[
        bool, _option("--skip-unlabelled", None, "Skip and count rows with no true value.")
    ] = False,
    skip_bad_rows: Annotated[
        bool, _option("--skip-bad-rows", None, "Skip and count rows that cannot be used.")
    ] = False,
    allow_copies: Annotated[
        bool, _option("--allow-copies", None, "Count files with equal contents, each in full.")
    ] = False,
    follow: Annotated[bool, _option("--follow", None, "Keep reading as the files grow and rotate.")] = False,
    checkpoint: Annotated[
        str | None, _option("--checkpoint", "FILE", "Resume from this file, and keep it current.")
    ] = None,
    accept_gap: Annotated[bool, _option("--accept-gap", None, "Resume even though part of the log is lost.")] = False,
    scheduler: Annotated[str | None, _option("--scheduler", "ADDRESS", "Send the files to this Dask cluster.")] = None,
    save: Save = None,
    json: Json = False,
    csv: Csv = False,
    intervals: Intervals = False,
    report: Report = None,
    require: Require = None,
) -> None:
    """Compute metrics over files, directories or standard input."""
    if task == "regression" and score:
        raise ValueError("--task regression takes --pred, not --score")
    if metric == ["mean"]:  # of the --true column alone
        pred = score = None
    elif not (pred or score):
        raise ValueError("name the predictions' column with --pred, or the scores' with --score")
    if bool(time) != bool(window) or (not time and (step or keep is not None or time_unit or time_format)):
        raise ValueError("--time and --window go together, and the other window options need them")
    read: Any = (lambda text: str(label(text))) if text_labels else label
    classes = [read(name.strip()) for name in labels.split(",")] if labels else None
    whole: Metric = collection(
        task,
        metric or [],
        predictions=bool(pred),
        scores=bool(score),
        threshold=threshold,
        pos_label=read(pos_label) if pos_label else None,
        labels=[*map(str, classes)] if classes and str in map(type, classes) else classes,
        from_logits=from_logits,
        capacity=capacity,
    )
    required, output = requirements(require or [], whole), Output(json, csv, intervals, report)
    whole = Grouped(whole, max_groups=max_groups) if by else whole
    whole = Windowed(whole, _size(window), step=_size(step), keep=keep, unit=time_unit) if window else whole
    outputs = _writable([save, checkpoint, report], inputs)
    columns = Columns(true, pred, score, weight, by, time)
    options = Options(format, encoding, decimal, time_format, text_labels, skip_unlabelled, skip_bad_rows, allow_copies)
    if scheduler:
        if follow or checkpoint:
            raise ValueError("--scheduler reads finished files, so it takes no --follow or --checkpoint")
        from ..integrations.dask import evaluate_files

        result = evaluate_files(scheduler, whole, inputs, columns, options, bool(save), outputs)
        raise typer.Exit(output.finish(result, required, save))
    run = Run(
        whole,
        inputs,
        columns,
        options,
        notify=complain,
        follow=follow,
        checkpoint=checkpoint,
        remember=bool(save),
        accept_gap=accept_gap,
        outputs=outputs,
    )
    interrupted = watch(run, output)
    code = output.finish(run.result(), required, save)
    if interrupted:
        complain("interrupted: the result covers only the rows read so far")
    raise typer.Exit(130 if interrupted else code)


@app.command(epilog="Example: streammetrics merge shards/*.sm --save all.sm")
def merge(
    states: Annotated[list[str], typer.Argument(metavar="STATE...", help="Files written by --save.")],
    save: Save = None,
    json: Json = False,
    csv: Csv = False,
    intervals: Intervals = False,
    report: Report = None,
    require: Require = None,
) -> None:
    """Merge saved states, refusing to count an input twice."""
    output, result = (Output(json, csv, intervals, report), merged((path, RunResult.load(path)) for path in states))
    _writable([save], [])  # a running total may replace one of its parts
    _writable([report], [*states, *filter(None, [save])])
    required = requirements(require or [], overall(result.metric.empty()))
    raise typer.Exit(output.finish(result, required, save))


@app.command(epilog="Example: streammetrics show all.sm --json")
def show(
    state: Annotated[str, typer.Argument(metavar="STATE", help="A file written by --save or --checkpoint.")],
    json: Json = False,
    csv: Csv = False,
    intervals: Intervals = False,
    report: Report = None,
    require: Require = None,
) -> None:
    """Print a saved state."""
    merge([state], None, json, csv, intervals, report, require)


def _size(text: str | None) -> Any:
    with contextlib.suppress(ValueError):
        return text and (int(text) if text.isdigit() else float(text))
    return text


def _writable(outputs: list[str | None], inputs: list[str]) -> list[str]:
    """Refuse now what would fail, or destroy an input, after hours of reading."""
    paths = [path for path in outputs if path]
    taken = {os.path.realpath(path) for path in inputs}
    for path in paths:
        real = os.path.realpath(path)
        if real in taken:
            raise ValueError(f"{path} is given twice, and would be overwritten")
        if os.path.isdir(real) or not os.access(os.path.dirname(real), os.W_OK):
            raise ValueError(
                f"cannot write {path}: "
                + ("it is a folder" if os.path.isdir(real) else "its folder is missing or read-only")
            )
        taken.add(real)
    return paths
