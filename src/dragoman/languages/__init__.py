"""Language codes, detection, and every table that is by language."""
