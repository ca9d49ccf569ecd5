"""The receiver's limit on groups holds on every way in, and limits that differ never block a merge."""

import pytest

import streammetrics as sm


def plain(limit):
    return sm.Grouped(sm.Mean(), max_groups=limit), {}


def in_windows(limit):
    return sm.Windowed(sm.Grouped(sm.Mean(), max_groups=limit), 10), {"time": [0, 10]}


def in_a_collection(limit):
    return sm.MetricCollection({"all": sm.Mean(), "each": sm.Grouped(sm.Mean(), max_groups=limit)}), {}


@pytest.mark.parametrize("build", [plain, in_windows, in_a_collection])
@pytest.mark.parametrize("keys", [[0, 1, 2, 3], list("abcd")])
def test_the_limit_holds_on_every_way_in(build, keys):
    (metric, more), roomy = build(3), build(9)[0]
    metric = sm.from_bytes(metric.update([1, 1], group=keys[:2], **more).to_bytes())
    before = metric.to_bytes()
    others = roomy.empty().update([1, 1], group=keys[2:], **more)
    all_four = others.copy().update([1, 1], group=keys[:2], **more)
    ways_in = [
        lambda: metric.update([1, 1], group=keys[2:], **more),
        lambda: metric.step([1, 1], group=keys[2:], **more),
        lambda: metric.merge(others),
        lambda: metric.load_state_dict(all_four.state_dict()),
    ]
    for way_in in ways_in:
        with pytest.raises(ValueError, match=r"past the limit of 3.*max_groups"):
            way_in()
        assert metric.to_bytes() == before
    assert metric.merge(roomy.empty().update([1, 1], group=keys[1:3], **more)).count == 4
    assert metric.update([1, 1], group=keys[:2], **more).count == 6
    assert others.merge(metric).count == 8


def test_the_default_limit_is_a_million():
    metric = sm.Grouped(sm.Accuracy()).update(*[[0] * 10] * 2, group=list(range(10)))
    assert metric.max_groups == 1_000_000
