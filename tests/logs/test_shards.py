"""Partitions go through the same stages as files."""

import streammetrics as sm
from streammetrics.logs.request import Columns, Options
from streammetrics.logs.shards import Shard, count_shard, merge_shards


def test_shards_with_rows_and_without_agree_on_the_classes_that_columns_name():
    metric = sm.Grouped(sm.MetricCollection([sm.Recall(average=None)]), nan_policy="omit")
    columns = Columns("y", y_score=["p_dog", "p_cat"], group="g")
    scores = {"p_dog": [0.2], "p_cat": [0.8], "g": ["a"]}
    partitions = [[], [scores | {"y": [None]}], [scores | {"y": ["cat"]}], [], [scores | {"y": ["dog"]}]]
    shards = [count_shard(metric, columns, Options(), tables) for tables in partitions]
    total = merge_shards([Shard(metric), *shards]).metric
    assert [(record["label"], record["value"]) for record in total.records()] == [("dog", 0), ("cat", 1)]
    assert (total.count, total.omitted, [shard.metric.count for shard in shards]) == (2, 1, [0, 0, 1, 0, 1])
