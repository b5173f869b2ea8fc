"""Text in, text out: split, look up, protect, search, check, restore, join."""
