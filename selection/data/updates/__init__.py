"""Read new rows as the original data was read, validate them and merge them."""
