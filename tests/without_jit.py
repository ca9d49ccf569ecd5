"""What test_kernel.py runs under NUMBA_DISABLE_JIT=1, where kernels are plain Python over NumPy's scalars."""

import doctest
import re
import tempfile
import warnings
from pathlib import Path

import numba
import numpy as np
from catalogue import CASES, make_rows

import streammetrics as sm
from streammetrics.testing import assert_same

# Without the compiler, arithmetic on these would round or wrap unless they were widened first.
NARROW = {"numbers": np.float32, "outputs": np.float32, "labels": np.int8, "binary labels": np.uint8}


def in_two_shards(metric, *rows, **columns):
    first, second = (
        metric.empty().update(*(part[half] for part in rows), **{name: columns[name][half] for name in columns})
        for half in (slice(0, None, 2), slice(1, None, 2))
    )
    return first.merge(second)


def check_readme():
    example = re.search(r"```pycon\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.DOTALL)[1]
    examples = doctest.DocTestParser().get_doctest(example, {}, "README.md", None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert outcome.attempted and not outcome.failed


def check_case(case):
    rows = exact = make_rows(case.kind)
    if case.kind in NARROW:
        rows = [part.astype(NARROW[case.kind]) for part in rows]
        exact = [part.astype(np.result_type(part, np.int64)) for part in rows]
    weights, groups = np.random.default_rng(1).random(len(rows[0])), np.arange(len(rows[0])) % 3 // 2
    assert_same(in_two_shards(case.metric, *rows).compute(), case.reference(*exact, sample_weight=None))
    assert_same(
        in_two_shards(sm.Grouped(case.metric), *rows, sample_weight=weights, group=groups).compute(),
        {g: case.reference(*(part[groups == g] for part in exact), sample_weight=weights[groups == g]) for g in (0, 1)},
    )


def check_sketches_past_their_capacity():
    rng = np.random.default_rng(2)
    y_true, scores = rng.integers(0, 2, 2000), rng.random(2000)
    for cls in (sm.ROCAUC, sm.MedianAbsoluteError):
        low, high = in_two_shards(cls(capacity=64), y_true, scores).bounds()
        assert low < cls().update(y_true, scores).compute() < high < low + 0.1


def check_quoted_csv():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_text('y,p,note\n1,1,"a,\n""b"""\n0,1,c\n')
        assert sm.evaluate(sm.Accuracy(), path, y_true="y", y_pred="p").compute() == 0.5


def check_all():
    assert numba.config.DISABLE_JIT
    warnings.filterwarnings("error", category=RuntimeWarning, module="streammetrics")
    warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
    check_readme()
    for case in {(type(case.metric), case.kind): case for case in CASES}.values():
        check_case(case)
    check_sketches_past_their_capacity()
    check_quoted_csv()
    print("right")
