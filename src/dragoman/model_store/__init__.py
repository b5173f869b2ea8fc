"""Models on disk: the folder format, vocabularies, directions, and choosing, fetching and importing one."""
