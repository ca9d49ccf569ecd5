"""Confidence intervals. With weights, `size` is Kish's effective number of rows."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from ..kernel import FloatArray

_FEWEST_FOR_PERCENTILES = 1000
OWN_FORMULA = "it defines `_value`, but no interval to go with it"


def outruns_interval(cls: type, *hooks: str) -> bool:
    """Whether a class redefines `_value` below a class that has any of these hooks, from which its interval comes."""
    defined = [{"_value", *hooks} & vars(base).keys() for base in cls.__mro__]
    return next(filter(None, defined)) == {"_value"}


def normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def wilson(share: Any, size: Any, confidence: float) -> tuple[Any, Any]:
    """For a proportion. It keeps some width at 0 and at 1."""
    pull = normal_quantile(confidence) ** 2 / size
    share = np.clip(share, 0, 1)
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip((centre - reach) / (1 + pull), 0, share), np.clip((centre + reach) / (1 + pull), share, 1)


def of_mean(mean: Any, variance: Any, size: Any, confidence: float) -> tuple[Any, Any]:
    """Student's, from the variance of one row; nan for a single row."""
    from scipy.special import stdtrit  # slow to import, and needed for nothing else

    freedom = np.where(size > 1 + 1e-9, size - 1, np.nan)
    reach = stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(np.maximum(variance, 0) / freedom)
    return mean - reach, mean + reach


def resampled(formula: Callable[[Any], Any], counts: Any, confidence: float) -> tuple[Any, Any]:
    """Percentiles of a formula over `counts.draws()`, stretched to hold its own value."""
    values: FloatArray = np.concatenate([formula(draws) for draws in counts.draws()])
    value = formula(counts)
    values = values[:, : len(value)] if np.ndim(value) else values  # less the class that the prior may add
    if len(values) >= _FEWEST_FOR_PERCENTILES:
        low, high = np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    else:  # very many cells allow too few draws for percentiles, but are close to normal
        low, high = (values.mean(0) + side * normal_quantile(confidence) * values.std(0, ddof=1) for side in (-1, 1))
    return np.minimum(low, value), np.maximum(high, value)
