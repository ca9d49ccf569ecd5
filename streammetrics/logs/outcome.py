"""The former names of `result`, until nothing imports them."""

from .result import RunResult as Outcome
from .result import merged

__all__ = ["Outcome", "merged"]
