"""Imports from, and exports to, the format of Hugging Face's Transformers."""
