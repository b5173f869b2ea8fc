"""Imports models in the formats of Marian and of Bergamot, which makes the models of Firefox."""
