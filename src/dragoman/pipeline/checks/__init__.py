"""Finds what is wrong with a translation, and searches again."""
