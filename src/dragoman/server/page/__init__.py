"""The page at `/`: its routes and its static files."""
