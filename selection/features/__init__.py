"""Training windows, and the calendar features, seasonal statistics and transforms of models."""
