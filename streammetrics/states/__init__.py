"""The accumulators that metrics are formulas over."""
