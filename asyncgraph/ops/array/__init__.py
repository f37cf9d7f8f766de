"""Ops that make tensors, or pick and move their elements, without arithmetic.

Start with `sources`, which has constants and placeholders, then `reshaping`, `slicing` and
`joining`. The other modules can be read in any order.
"""
