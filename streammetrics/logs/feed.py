"""The former name of `blocks`, until nothing uses it."""

from .blocks import BLOCK_BYTES

__all__ = ["BLOCK_BYTES"]
