"""Programs' messages and translators' bilingual files."""
