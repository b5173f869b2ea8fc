"""Text: encodings, lines, sentences and vocabularies."""
