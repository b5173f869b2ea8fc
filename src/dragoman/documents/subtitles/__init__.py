"""Timed text."""
