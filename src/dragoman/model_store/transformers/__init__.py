"""Imports models in the format of Hugging Face's Transformers."""
