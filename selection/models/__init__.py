"""Model families, one subpackage each. `protocol` defines them, and `registry` lists them."""
