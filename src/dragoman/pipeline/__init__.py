"""The one path from a text or a segment to its translation: split, protect, search, repair, put back."""
