"""Ops on images.

`decoding` (through `_codecs`) and `encoding` convert between files and pixels. `resizing` and
`warping` read between pixels, through `_sampling`. `colours`, `patches` and `non_max_suppression`
each stand alone.
"""
