"""A pickle names its class by module, so a class stays where a release had it."""

import pickle

import pytest

import streammetrics as sm


@pytest.mark.parametrize(
    ("module", "name"),
    [("losses", "Mean"), ("regression", "MedianAbsoluteError"), ("regression", "QuantileAbsoluteError")],
)
def test_a_released_pickle_finds_its_class(module, name):
    assert pickle.loads(f"cstreammetrics.metrics.{module}\n{name}\n.".encode()) is getattr(sm, name)
