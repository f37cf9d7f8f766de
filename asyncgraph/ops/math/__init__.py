"""Arithmetic, reductions and linear algebra.

Element-wise ops are the simplest, so start with `unary`, `arithmetic` and `comparison`. `casting`,
`bitwise`, `complex_numbers`, `trigonometry`, `error_function` and `special` are like them.
`reductions`, `scans`, `segments`, `bins`, `top_k` and `fourier` work along axes. `matmul`,
`einsum`, `linear_systems` and `factorizations` work on matrices, and share `_matrices`.
"""
