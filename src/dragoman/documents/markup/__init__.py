"""HTML, Markdown and tagged XML."""
