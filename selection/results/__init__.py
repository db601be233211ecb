"""The data classes of a finished run, and the tables that are derived from them."""
