"""Forecasts of shape (batch, horizon, series), with missing readings. Run with: python forecasting.py"""

import torch
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm

torch.manual_seed(0)
readings = 50 + 10 * torch.randn(30, 3, 5)
forecasts = readings + torch.randn(30, 3, 5) * torch.tensor([[1], [2], [4]])  # your model's output
readings[torch.rand(30, 3, 5) < 0.2] = torch.nan

overall = sm.MetricCollection({"mae": sm.MeanAbsoluteError(), "rmse": sm.RootMeanSquaredError()}, nan_policy="omit")
by_horizon = sm.MeanAbsoluteError(multioutput="raw_values", output_axis=1, nan_policy="omit_cells")
for reading, forecast in DataLoader(TensorDataset(readings, forecasts), batch_size=8):
    overall.update(reading, forecast)  # every cell is a row
    by_horizon.update(reading, forecast)  # each step ahead is an output, which keeps its own rows
print(overall.scalars() | by_horizon.scalars("horizon/"))
