"""The former name of `parsed`, until nothing uses it."""

from .parsed import LONGEST_LINE, Parse, Role
from .parsed import ParsedBlock as Sheet

__all__ = ["LONGEST_LINE", "Parse", "Role", "Sheet"]
