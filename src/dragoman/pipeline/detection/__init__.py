"""Which language a text is in, where nobody has named it or it seems to be another."""
