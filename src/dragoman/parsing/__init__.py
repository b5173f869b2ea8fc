"""§6.3: constituency parsing as translation, from a sentence's words to its brackets."""
