"""Backtesting: folds, training windows, metrics, the evaluator, workers and checkpoints."""
