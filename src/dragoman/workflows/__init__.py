"""Work on files on disk: translating one, keeping a project translated, and bulk jobs."""
