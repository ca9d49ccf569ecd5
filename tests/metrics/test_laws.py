"""Every exported metric obeys the merge laws and equals its reference."""

import inspect

import catalogue
import numpy as np
import pytest
from catalogue import make_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same, check_metric

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")

CASES = catalogue.CASES + catalogue.KEEPING_ROWS
EXPORTED = {cls for cls in vars(sm).values() if inspect.isclass(cls) and issubclass(cls, sm.Metric)}
BASES = {
    cls for cls in EXPORTED if cls.__name__.endswith("Metric") or cls in (sm.MeanLoss, sm.RegressionLoss, sm.ScoreLoss)
}


def test_every_exported_metric_has_a_case():
    assert {type(case.metric) for case in CASES} | {sm.Grouped, sm.Windowed, sm.MultiTask} == EXPORTED - BASES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_laws(case):
    check_metric(case.metric, *make_rows(case.kind), reference=case.reference)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_laws_with_weights_and_a_mask(case):
    rows = make_rows(case.kind, seed=1)
    rng, n = np.random.default_rng(2), len(rows[0])
    weights, mask = rng.exponential(size=n) * (rng.random(n) < 0.9), rng.random(n) < 0.8
    kept = mask & (weights > 0)

    def reference(*pair, sample_weight, mask):
        return case.reference(*(part[kept] for part in pair), sample_weight=sample_weight[kept])

    check_metric(case.metric, *rows, sample_weight=weights, mask=mask, reference=reference)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_rows_one_at_a_time_and_the_promises_about_results(case):
    rows = make_rows(case.kind, n=30)
    whole, single = case.metric.empty().update(*rows), case.metric.empty()
    for row in zip(*(part.tolist() for part in rows), strict=True):
        single.update(*(row if rows[0].ndim == 1 else ([part] for part in row)))
    assert single.count == whole.count == 30
    assert_same(single.compute(), whole.compute())
    assert_same(whole.bounds(), (whole.compute(),) * 2)
    assert not isinstance(whole.compute(), np.generic)
    assert all(record["count"] == 30 and type(record["value"]) is float for record in whole.records())
    assert all(np.isnan(record["value"]) for record in case.metric.records())


@pytest.mark.parametrize("case", {type(case.metric): case for case in CASES}.values(), ids=str)
def test_laws_in_groups_within_sliding_windows(case):
    rows, rng = make_rows(case.kind, n=600), np.random.default_rng(3)
    columns = {"group": rng.choice(["a", "b"], 600), "time": rng.integers(0, 20, 600), "sample_weight": rng.random(600)}

    def reference(*pair, group, time, sample_weight):
        def of(kept):
            return case.reference(*(part[kept] for part in pair), sample_weight=sample_weight[kept])

        return {t: {g: of((group == g) & (t <= time) & (time < t + 20)) for g in "ab"} for t in (-10, 0, 10)}

    check_metric(sm.Windowed(sm.Grouped(case.metric), 20, step=10), *rows, reference=reference, **columns)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_group_equals_its_rows_alone(case):
    rows, keys = make_rows(case.kind), np.repeat(np.arange(10, -1, -1), [80, 20, 5, 4, 3, 2, 2, 1, 1, 1, 1])
    metric = sm.Grouped(case.metric).update(*rows, group=keys)  # the small groups lack some classes
    grouped = metric.compute()
    assert list(grouped) == list(range(11))
    for key in grouped:
        alone = case.metric.empty().update(*(part[keys == key] for part in rows))
        assert type(grouped[key]) is type(alone.compute())
        assert_same(grouped[key], alone.compute())
        assert [r["label"] for r in metric[key].records()] == [r["label"] for r in alone.records()]
    assert_same(metric.total().compute(), case.metric.empty().update(*rows).compute())


@pytest.mark.parametrize("scale", [1e-250, 1e250])
@pytest.mark.parametrize(
    "case", {type(c.metric): c for c in CASES if "normalize=False" not in str(c)}.values(), ids=str
)
def test_the_scale_of_the_weights_does_not_matter(case, scale):
    rows, weights = make_rows(case.kind), np.random.default_rng(0).random(120)
    plain, scaled = (case.metric.empty().update(*rows, sample_weight=weights * by).records() for by in (1, scale))
    for one, other in zip(plain, scaled, strict=True):
        is_sum = one["metric"].startswith(("confusion", "sum")) or one["metric"].endswith("support")
        growth = 1 / case.metric.p if isinstance(case.metric, sm.MinkowskiDistance) else is_sum
        assert_same(other["value"] / scale**growth, one["value"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-(2**62), 2**62) | st.integers(0, 3), st.integers(-2, 3)), min_size=4))
def test_any_integers_are_labels(pairs):
    def reference(y, p):
        return sk.f1_score(y, p, average="macro")

    check_metric(sm.F1Score(average="macro"), *np.transpose(pairs), reference=reference)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.floats(allow_nan=False, allow_infinity=False)), min_size=2))
def test_any_finite_floats_are_scores(pairs):
    pairs = [*pairs, (True, 0.0), (False, -0.0)]
    wins = [(a > b) + (a == b) / 2 for good, a in pairs if good for other, b in pairs if not other]
    check_metric(sm.ROCAUC(), *zip(*pairs, strict=True), reference=lambda y, s: np.mean(wins))


class LastBatchLeaks(sm.RegressionLoss):
    def _error(self, y_true, y_pred):
        return abs(y_pred - y_true.mean())


def test_the_laws_catch_a_metric_that_depends_on_its_batches():
    with pytest.raises(AssertionError, match="Any split"):
        check_metric(LastBatchLeaks(), *make_rows("numbers"))


def test_the_laws_catch_a_wrong_value():
    with pytest.raises(AssertionError):
        check_metric(sm.MeanSquaredError(), *make_rows("numbers"), reference=sk.mean_absolute_error)


@pytest.mark.parametrize("kind", sorted({case.kind for case in CASES}))
def test_a_member_of_a_collection_equals_itself_alone(kind):
    rows, members = make_rows(kind), {str(case): case.metric for case in CASES if case.kind == kind}
    together = sm.MetricCollection(members).update(*rows).compute()
    for name, member in members.items():
        assert_same(together[name], member.empty().update(*rows).compute())


class Power(sm.RegressionLoss):
    _power = 1

    def _error(self, y_true, y_pred):
        return abs(y_pred - y_true) ** self._power


class Cubed(Power):
    _power = 3


class Doubled(sm.RootMeanSquaredLogError):
    def _error(self, y_true, y_pred):
        return 4 * super()._error(y_true, y_pred)


def test_a_subclass_never_takes_its_parents_losses():
    got = sm.MetricCollection([Power(), Cubed(), sm.RootMeanSquaredLogError(), Doubled()]).update([0], [2]).compute()
    assert_same(list(got.values()), [2, 8, np.log(3), 2 * np.log(3)])


def test_the_deviances_together():
    rows = make_rows("numbers")
    got = sm.MetricCollection([sm.MeanPoissonDeviance(), sm.MeanGammaDeviance()]).update(*rows).compute()
    assert_same(list(got.values()), [sk.mean_poisson_deviance(*rows), sk.mean_gamma_deviance(*rows)])
