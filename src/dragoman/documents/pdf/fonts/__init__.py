"""The fonts in which a translation is set: finding them, shaping text, and embedding subsets."""
