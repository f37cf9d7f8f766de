"""The versions of each served model.

`sources` finds them, and a `model`'s `version_set` decides which to load and to retire. `loading`
loads one, checks it (with `assets`) and has `warm_up` run it. The result is a `servable`, which
answers requests. `changes` has the rules for a new configuration.
"""
