"""Bytes in and out: encodings, lines, tables, XML, archives and safe writes. Nothing here translates."""
