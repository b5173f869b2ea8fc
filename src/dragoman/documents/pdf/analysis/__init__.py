"""The second stage, layout analysis: runs of glyphs make lines, those blocks, and those paragraphs."""
