"""Text in, text out: split, look up, protect, search, restore, check, join."""
