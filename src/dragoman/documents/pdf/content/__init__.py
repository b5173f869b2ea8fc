"""The first stage: from a file's bytes to the glyphs and drawings that each page paints."""
