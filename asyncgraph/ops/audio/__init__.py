"""Ops on sound: `wav_files` decodes and encodes it, and `spectrograms` makes features of it."""
