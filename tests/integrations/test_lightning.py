"""`EpochMetrics` under a real `Trainer`."""

import copy
import pickle
from pathlib import Path

import lightning
import pytest
from integrations.lightning_parts import QUIET, Model, loader, row_counter, rows_in, saving_every_step
from integrations.pretend_gpu import on_gpu, pretending
from lightning.pytorch.tuner import Tuner
from torch.utils.data import DistributedSampler

import streammetrics as sm
from streammetrics.integrations.lightning import EpochMetrics

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning")


def trainer(**settings):
    return lightning.Trainer(**QUIET | {"max_epochs": 1, "enable_checkpointing": "callbacks" in settings} | settings)


def averaging(*callbacks):
    return Model(*callbacks, feed=lambda callback, batch: callback.update(batch[0]))


def logged(run):
    return {name: float(value) for name, value in run.callback_metrics.items()}


def test_on_two_ranks(ranks):
    for printed in ranks(2, HERE / "lightning_on_ranks.py"):
        assert "check_the_example" in printed


def test_each_loader_has_its_own_value_under_the_name_that_lightning_gives():
    class AlsoLogging(Model):
        def validation_step(self, batch, index, dataloader_idx):
            self.ours[0].update(batch[0])
            self.log("theirs", batch[0].float().mean(), batch_size=len(batch[0]))

    val, run = EpochMetrics(sm.Mean()), trainer()
    run.validate(AlsoLogging(val), {"a": loader(3, 2), "b": [loader(3, 2, start=10)]}, verbose=False)
    assert logged(run) == {
        f"{name}/dataloader_idx_{at}": [1, 11][at] for name in ("theirs", "val_mean") for at in (0, 1)
    }
    assert (val.last_by_loader[1].compute(), val.last.compute()) == (11, 6)


def test_a_loader_that_the_step_does_not_feed_is_not_logged():
    run = trainer()
    model = Model(EpochMetrics(sm.Mean()), feed=lambda callback, batch: batch[0][0] < 10 or callback.update(batch[0]))
    run.validate(model, [loader(3, 2), loader(3, 2, start=10)], verbose=False)
    assert logged(run) == {"val_mean/dataloader_idx_1": 11}


def test_a_value_that_falls_is_logged_as_it_is():
    run = trainer(max_epochs=3)
    callbacks = [EpochMetrics(sm.Mean(), stage) for stage in ("train", "val")]
    run.fit(Model(*callbacks, feed=lambda one, batch: one.update([-run.current_epoch])), loader(4, 2), loader(4, 2))
    assert logged(run) == {"train_mean": -2, "val_mean": -2}


@pytest.mark.parametrize(
    "other",
    [
        EpochMetrics(sm.MetricCollection([sm.Recall(average="macro"), sm.Accuracy()])),
        EpochMetrics(sm.Grouped(sm.Recall())),
        EpochMetrics(sm.Precision(), name="recall"),
        EpochMetrics(sm.Recall(), "train", prefix="val_"),
    ],
)
def test_names_that_collide_stop_before_the_first_step(other):
    with pytest.raises(ValueError, match=r"both log \['val_recall'\]"):
        trainer().fit(Model(EpochMetrics(sm.Recall()), other, feed=None), loader(4, 2), loader(4, 2))


@pytest.mark.parametrize("given_to_trainer", [False, True])
def test_callbacks_of_one_stage_with_different_names_log_and_resume(given_to_trainer):
    def fit(path):
        callbacks = [EpochMetrics(sm.Mean(), "train", name=name) for name in ("rows", "tens")]
        model = Model(*callbacks, feed=lambda one, batch: one.update(batch[0] * (1 if one is callbacks[0] else 10)))
        if given_to_trainer:
            model.configure_callbacks = list
        run = trainer(callbacks=[saving_every_step("saved"), *callbacks * given_to_trainer])
        run.fit(model, loader(8, 4), ckpt_path=path)
        return logged(run), [callback.last.count for callback in callbacks]

    assert fit(None) == ({"train_rows": 3.5, "train_tens": 35}, [8, 8])
    assert fit("saved/step=1.ckpt") == ({"train_rows": 1.5, "train_tens": 15}, [8, 8])  # the loader is restarted


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize("limit", [{"max_epochs": 2}, {"max_epochs": -1, "max_steps": 6}])
def test_the_epoch_after_a_resumed_one_has_only_its_own_rows(step, limit):
    trainer(callbacks=[saving_every_step("saved")]).fit(Model(EpochMetrics(row_counter(), "train")), loader(6, 2))
    train = EpochMetrics(row_counter(), "train")
    trainer(**limit).fit(Model(train), loader(6, 2), ckpt_path=f"saved/step={step}.ckpt")
    assert rows_in(train.last) == list(range(6))


def test_a_changed_metric_never_blocks_a_checkpoint():
    def model(metric):
        callbacks = [EpochMetrics(metric, stage) for stage in ("train", "val", "test")]
        return Model(*callbacks, feed=lambda callback, batch: callback.update(batch[0], batch[0] + 1))

    trainer(max_epochs=2, callbacks=[saving_every_step("saved")]).fit(model(sm.MaxError()), loader(6, 2), loader(4, 2))
    for metric in sm.MetricCollection([sm.MaxError(), sm.MeanAbsoluteError()]), sm.MaxError(nan_policy="omit"):
        [values] = trainer().test(model(metric), loader(4, 2), ckpt_path="saved/step=4.ckpt", verbose=False)
        assert values["test_max_error"] == 1
        resumed = model(metric)
        with pytest.warns(UserWarning, match="only the batches from 1 on"):
            trainer(max_epochs=2).fit(resumed, loader(6, 2), loader(4, 2), ckpt_path="saved/step=4.ckpt")
        assert resumed.ours[0].last.count == 4


def test_a_checkpoint_of_the_first_release_resumes():
    # It was saved one step into the second epoch of rows 0 to 11, with rows 0 to 4 for validation.
    train, val, path = EpochMetrics(sm.Mean(), "train"), EpochMetrics(sm.Mean()), HERE / "saved/lightning_0.1.0.ckpt"
    trainer().test(averaging(train, val), loader(1, 1), ckpt_path=path, verbose=False)
    assert (train.last.compute(), train.metric.compute(), val.last.compute()) == (5.5, 1.5, 2)
    trainer(max_epochs=2).fit(averaging(train, val), loader(12, 4), loader(3, 4), ckpt_path=path)
    assert (train.last.count, val.last.count) == (12, 3)
    trainer().fit(averaging(train, val), loader(5, 4), loader(3, 4))
    assert train.last.count == 5


@pytest.mark.parametrize(
    ("tool", "settings"), [("lr_find", {"num_training": 5}), ("scale_batch_size", {"max_trials": 2})]
)
def test_the_tuners_trials_run_and_do_not_count(tool, settings):
    class Tuned(Model):
        def train_dataloader(self):
            return loader(10, self.batch_size)

        val_dataloader = train_dataloader

    train, val, run = EpochMetrics(row_counter(), "train"), EpochMetrics(row_counter()), trainer()
    model = Tuned(train, val)
    getattr(Tuner(run), tool)(model, **settings)
    assert train.metric.count == val.metric.count == 0
    run.fit(model)
    assert rows_in(train.last) == rows_in(val.last) == list(range(10))


def test_a_step_called_by_hand_counts_until_a_real_epoch_starts():
    train, val = EpochMetrics(row_counter(), "train"), EpochMetrics(row_counter())
    model = Model(train, val)
    for _ in range(2):
        model.training_step(next(iter(loader(2, 2, start=50))), 0)
        model.validation_step(next(iter(loader(2, 2, start=60))), 0)
        assert (rows_in(train.metric), rows_in(val.metric)) == ([50, 51], [60, 61])
        trainer().fit(model, loader(3, 2), loader(3, 2))
        assert rows_in(train.last) == rows_in(val.last) == [0, 1, 2]


def test_an_update_that_nothing_would_log_stops():
    forgotten = Model(EpochMetrics(row_counter()))
    forgotten.configure_callbacks = list
    with pytest.raises(RuntimeError, match="configure_callbacks"):
        trainer().validate(forgotten, loader(2, 2))
    train = EpochMetrics(sm.Mean(), "train")
    misplaced = Model(train, EpochMetrics(sm.Mean()), feed=lambda callback, batch: train.update(batch[0]))
    with pytest.raises(RuntimeError, match="in training_step"):
        trainer(num_sanity_val_steps=0).fit(misplaced, loader(2, 2), loader(2, 2))


def test_an_interrupted_epoch_leaves_nothing_behind():
    def failing(callback, batch):
        callback.update(batch[0])
        raise KeyError

    callbacks = [EpochMetrics(sm.Mean(), stage) for stage in ("train", "val")]
    for run in trainer().fit, trainer().validate:
        with pytest.raises(KeyError):
            run(Model(*callbacks, feed=failing), loader(2, 2))
    trainer().fit(averaging(*callbacks), loader(3, 2), loader(3, 2))
    assert [callback.last.count for callback in callbacks] == [3, 3]


def test_step_gives_the_value_of_one_batch_for_self_log():
    train, values, run = EpochMetrics(sm.Mean(), "train"), [], trainer()

    def feed(callback, batch):
        values.append(callback.step(batch[0]))
        model.log("batch_mean", values[-1])

    model = Model(train, feed=feed)
    run.fit(model, loader(5, 2))
    assert (values, logged(run)) == ([0.5, 2.5, 4], {"batch_mean": 4, "train_mean": 2})


def test_names_and_the_progress_bar():
    callbacks = [
        EpochMetrics(sm.Grouped(sm.MaxError()), name="worst", prog_bar=True),
        EpochMetrics(sm.regression_metrics(), prog_bar=["val_mean_absolute_error"]),
        EpochMetrics(sm.MaxError(), prefix="hidden/"),
    ]

    def feed(callback, batch):
        callback.update(batch[0], batch[0] + 2, **{"group": ["a"] * len(batch[0])} if callback is callbacks[0] else {})

    run = trainer()
    run.validate(Model(*callbacks, feed=feed), loader(4, 2), verbose=False)
    assert run.progress_bar_metrics == {"val_worst": 2, "val_worst/a": 2, "val_mean_absolute_error": 2}
    assert logged(run)["hidden/max_error"] == 2
    with pytest.raises(ValueError, match="lone metric"):
        EpochMetrics(sm.regression_metrics(), name="errors")
    with pytest.raises(ValueError, match="val_mean"):
        EpochMetrics(sm.Mean(), prog_bar=["mean"])


def test_a_step_that_fetches_its_own_batches():
    class Fetching(Model):
        def training_step(self, dataloader_iter):
            return super().training_step(next(dataloader_iter)[0], 0)

        def validation_step(self, dataloader_iter):
            super().validation_step(next(dataloader_iter)[0], 0)

    train, val = EpochMetrics(row_counter(), "train"), EpochMetrics(row_counter())
    trainer().fit(Fetching(train, val), loader(7, 2), loader(5, 2))
    assert (rows_in(train.last), rows_in(val.last)) == (list(range(7)), list(range(5)))
    padded = loader(5, 2, sampler=DistributedSampler(range(5), num_replicas=2, rank=1))
    for loaders in padded, [loader(5, 2), loader(5, 2)]:
        with pytest.raises(sm.DataError, match="dataloader_iter"):
            trainer().validate(Fetching(val), loaders)


def test_an_epoch_on_an_accelerator_waits_only_at_its_end(monkeypatch):
    val, waits = EpochMetrics(sm.MaxError()), []
    padded = loader(9, 3, sampler=DistributedSampler(range(9), num_replicas=2, rank=1, shuffle=False))

    def feed(callback, batch):
        callback.update(on_gpu(batch[0]), on_gpu(batch[0] * 2))
        waits.append(gpu.waits)

    with pretending(monkeypatch) as gpu:
        gpu.is_busy = True
        trainer().validate(Model(val, feed=feed), padded, verbose=False)
    assert (waits, gpu.waits, val.last.count, val.last.compute()) == ([0, 0], 1, 4, 7)


def test_a_matrix_is_kept_though_it_is_not_logged():
    val, run = EpochMetrics(sm.ConfusionMatrix()), trainer()
    run.validate(Model(val, feed=lambda one, batch: one.update(batch[0], batch[0])), loader(2, 2), verbose=False)
    assert (logged(run), val.last.compute().tolist()) == ({}, [[1, 0], [0, 1]])


def test_a_callback_can_be_copied_and_pickled_with_its_model():
    model = Model(EpochMetrics(row_counter()))
    trainer().validate(model, loader(3, 2), verbose=False)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert rows_in(twin.ours[0].last) == [0, 1, 2]
