"""The file format of a saved run, which docs/format.md specifies."""
