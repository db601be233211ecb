"""Readers for earlier versions of the file format."""
