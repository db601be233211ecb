"""Compiled building blocks that the kernels share: SIMD types, an optimizer and STL."""
