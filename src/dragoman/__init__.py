"""The Transformer of "Attention Is All You Need" as a translation toolkit."""

__version__ = "0.1.0"
