"""Locate a table's header and rows, and parse its times, numbers and labels."""
