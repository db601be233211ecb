"""Lag features of a differenced series, shared by the recurrent and regression families."""
