"""Errors, notes, array types, events and atomic writes, shared by every other package."""
