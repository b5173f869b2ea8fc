"""Model folders: reading, writing, importing and exporting."""
