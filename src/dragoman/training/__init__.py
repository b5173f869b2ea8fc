"""Trains a model folder from parallel text. `run.train` is the way in; `trainer` takes one step."""
