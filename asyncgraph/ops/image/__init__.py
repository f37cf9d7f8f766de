"""Ops on images.

`decoding` (through `_codecs`) and `encoding` convert between files and pixels. `resizing` reads
between pixels, and `warping` builds on it. `colours`, `patches` and `non_max_suppression` each
stand alone.
"""
