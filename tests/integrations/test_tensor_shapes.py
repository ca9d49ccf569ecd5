"""Each form of batch gives the same answer from tensors as from arrays, which tests/batch checks against references."""

import numpy as np
import pytest
import torch

import streammetrics as sm
from streammetrics.testing import assert_same

RNG = np.random.default_rng(2)
MASKS = np.where(RNG.random((4, 1, 40, 40)) < 0.9, RNG.integers(0, 3, (4, 1, 40, 40)), 255)
LOGITS, FORECASTS = RNG.integers(-60, 60, (2, 4, 3, 40, 40)) / 8  # which bfloat16 holds exactly
KNOWN = RNG.random(LOGITS.shape) < 0.7
OF_SAMPLES = {"sample_weight": np.array([1, 0, 2, 0.5]), "group": np.array([7, 8, 7, 9]), "time": np.array(3)}
LENGTHS = [3, 0, 7, 2]
RAGGED = [
    [part[:length] for part, length in zip(whole, LENGTHS, strict=True)]
    for whole in (MASKS[:, 0, 0], LOGITS[:, :, 0].swapaxes(1, 2))
]
MULTILABEL = {"multilabel": True, "class_axis": 1, "from_logits": True}

FORMS = {
    "a channel axis": (sm.JaccardScore(average=None, class_axis=1, ignore_index=255), MASKS, LOGITS, {}),
    "ragged": (sm.LogLoss(from_logits=True, class_axis=-1, ignore_index=255), *RAGGED, {}),
    "unknown labels": (sm.ROCAUC(ignore_index=-1, **MULTILABEL), np.where(KNOWN, FORECASTS > 0, -1), LOGITS, {}),
    "masked labels": (sm.LogLoss(**MULTILABEL), FORECASTS > 0, LOGITS, {"mask": KNOWN}),
    "cells": (sm.R2Score(), LOGITS, FORECASTS, {"mask": KNOWN}),
    "outputs with gaps": (
        sm.regression_metrics(output_axis=1, multioutput="raw_values", nan_policy="omit_cells"),
        np.where(KNOWN, LOGITS, np.nan),
        FORECASTS,
        {},
    ),
}


def as_tensors(values, dtype):
    if isinstance(values, list):
        return [as_tensors(part, dtype) for part in values]
    tensor = torch.tensor(values)
    return tensor.to(dtype).requires_grad_() if tensor.is_floating_point() else tensor


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("form", FORMS)
def test_tensors_give_what_arrays_do(form, dtype):
    metric, y_true, y_pred, others = FORMS[form]
    for whole, extras in ((metric, {}), (sm.Windowed(sm.Grouped(metric), 10), OF_SAMPLES)):
        arrays = {"y_true": y_true, "y_pred": y_pred, **others, **extras}
        expected = whole.empty().update(**arrays)
        actual = whole.empty().update(**{name: as_tensors(values, dtype) for name, values in arrays.items()})
        assert actual.count == expected.count > 0
        assert_same(actual.compute(), expected.compute())
