"""The HTTP server: LibreTranslate's and DeepL's routes, and a page for people."""
