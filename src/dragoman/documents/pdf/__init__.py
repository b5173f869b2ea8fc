"""PDF: its pages are kept, and their text is set anew."""
