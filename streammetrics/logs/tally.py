"""The former names of `pipeline`, until nothing imports them."""

from .pipeline import Pipeline as Tally
from .typed import located

__all__ = ["Tally", "located"]
