"""The formulas, by family."""
