"""The steps of search, forecast, update, holdout and reconciliation."""
