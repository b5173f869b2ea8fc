"""Trains a model folder from parallel text.

`run.train` is the way in. `recipe` lays the user's `settings` over the `presets`, `setup` makes a run of
them, `loop` takes it to its end, and `trainer` is one step.
"""
