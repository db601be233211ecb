"""Calibrate a model's forecast distribution with its backtest errors."""
