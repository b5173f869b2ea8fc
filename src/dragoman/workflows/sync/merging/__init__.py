"""A new target from its source, its records and the memory. `merge.py` says how the parts fit."""
