"""Trains a model folder from parallel text. `run.train` is the way in; `learner` takes one step."""
