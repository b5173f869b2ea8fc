"""What is known before a search: the cache, a journal, translation memories and a glossary."""
