"""The routes that take a recording."""
