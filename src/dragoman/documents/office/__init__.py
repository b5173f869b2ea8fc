"""Office files: zip archives of XML."""
