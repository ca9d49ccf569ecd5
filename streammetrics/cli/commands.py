"""The three commands."""

import os
from typing import Annotated

import typer

from streammetrics import __version__

from ..compose.views import overall
from ..logs.counting import check_inputs, check_skipped
from ..logs.request import Options
from ..logs.result import RunResult, merged
from ..logs.run import Run
from .choices import listed, plan
from .gate import requirements
from .options import AllowCopies, Measuring, Parsing, Running, Save, Showing, Splitting
from .output import Output, complain
from .parsing import StrictCommand, with_records
from .watch import watch

INTERRUPTED = 130

app = typer.Typer(
    help="Evaluate prediction logs of any size, by segment and time window.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

_EXAMPLES = """\b
Examples:
  streammetrics evaluate log.csv --task binary --true label --score p
  streammetrics evaluate logs/ --task regression --true y --pred y_hat --by country --json
  streammetrics evaluate log.jsonl --task binary --true truth.label --score p \\
      --time ts --window 1h --follow --checkpoint log.ckpt
  streammetrics evaluate test.parquet --task multiclass --true y --pred y_hat --require 'f1_score>=0.9'
"""


class RequirementFailed(Exception):
    """The result is whole and printed, and fails a --require."""


def _print_version(asked: bool) -> None:
    if asked:
        print(f"streammetrics {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


@app.command(cls=StrictCommand, epilog=_EXAMPLES)
@with_records
def evaluate(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="FILE|DIR|-...", help="CSV, JSON Lines, Parquet, Arrow or ORC; text may be compressed."),
    ],
    measuring: Measuring,
    splitting: Splitting,
    parsing: Parsing,
    running: Running,
    showing: Showing,
    save: Save = None,
) -> None:
    """Compute metrics over files, directories or standard input."""
    chosen = plan(measuring, splitting)
    required, output = requirements(showing.require or [], chosen.collection), Output(showing)
    metric = splitting.applied_to(chosen.collection)
    outputs = _writable([save, running.checkpoint, showing.report], inputs)
    options = Options(
        format=parsing.format,
        encoding=parsing.encoding,
        decimal=parsing.decimal,
        quotes=parsing.quotes,
        time_format=splitting.time_format,
        text_labels=measuring.text_labels,
        na_values=None if parsing.na_values is None else tuple(listed(parsing.na_values)),
        fold_keys=splitting.fold_keys,
        skip_unlabelled=parsing.skip_unlabelled,
        skip_bad_rows=parsing.skip_bad_rows,
        allow_copies=running.allow_copies,
        task=measuring.task,
        scores=chosen.scores,
    )
    if running.scheduler:
        from ..integrations.dask import evaluate_files

        result = evaluate_files(
            running.scheduler, metric, inputs, chosen.columns, options, bool(save), outputs, notify=complain
        )
        interrupted = False
    else:
        run = Run(
            metric,
            inputs,
            chosen.columns,
            options,
            notify=complain,
            follow=running.follow,
            checkpoint=running.checkpoint,
            remember=bool(save),
            accept_gap=running.accept_gap,
            outputs=outputs,
        )
        interrupted, result = watch(run, output), run.result()
    if not (running.follow or interrupted):
        _check_skipped(result)
    passed = output.finish(result, required, save)
    if interrupted:
        complain("interrupted: the result covers only the rows read so far")
        raise typer.Exit(INTERRUPTED)
    if required:
        _judge(result, passed)


@app.command(cls=StrictCommand, epilog="Example: streammetrics merge shards/*.sm --save all.sm")
@with_records
def merge(
    states: Annotated[list[str], typer.Argument(metavar="STATE...", help="Files written by --save.")],
    showing: Showing,
    save: Save = None,
    allow_copies: AllowCopies = False,
) -> None:
    """Merge saved states, refusing to count an input twice."""
    _show(states, showing, save, allow_copies)


@app.command(cls=StrictCommand, epilog="Example: streammetrics show all.sm --json")
@with_records
def show(
    state: Annotated[str, typer.Argument(metavar="STATE", help="A file written by --save or --checkpoint.")],
    showing: Showing,
) -> None:
    """Print a saved state."""
    _show([state], showing)


def _show(states: list[str], showing: Showing, save: str | None = None, allow_copies: bool = False) -> None:
    output, result = Output(showing), merged(((path, RunResult.load(path)) for path in states), allow_copies)
    _writable([save], [])  # a running total may replace one of its parts
    _writable([showing.report], [*states, *filter(None, [save])])
    required = requirements(showing.require or [], overall(result.metric.empty()))
    passed = output.finish(result, required, save)
    if required:
        _judge(result, passed)


def _check_skipped(result: RunResult) -> None:
    check_inputs(result.cursors)
    check_skipped(sum(rows for _, rows in result.rows_by_input), result.skipped)


def _judge(result: RunResult, passed: bool) -> None:
    """A followed log or a checkpoint is shown however many rows it has lost, but passes no gate on a remnant."""
    _check_skipped(result)
    if not passed:
        raise RequirementFailed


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
