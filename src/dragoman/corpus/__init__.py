"""Parallel files in, batches out."""
