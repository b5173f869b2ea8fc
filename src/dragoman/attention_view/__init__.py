"""The attention behind a translation, as a page."""
