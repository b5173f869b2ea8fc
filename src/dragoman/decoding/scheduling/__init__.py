"""Runs many callers' jobs on one back end."""
