"""Work that spans many files and outlasts one run: keeping a project translated, and bulk jobs."""
