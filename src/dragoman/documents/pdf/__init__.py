"""PDF in, and translated pages or their text out. `document.py` takes a file through the stages.

`content/` finds what the pages paint, and `analysis/` infers paragraphs from that. `typesetting/` fits their
translations, in the glyphs of `fonts/`, and `writing/` puts those on the pages. They share `layout.py`.
"""
