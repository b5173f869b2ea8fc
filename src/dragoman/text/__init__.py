"""Text as the pipeline and the formats both see it: segments, words, spans and offsets."""
