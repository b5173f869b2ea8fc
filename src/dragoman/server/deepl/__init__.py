"""DeepL's routes."""
