"""Bytes in and out: encodings, lines, archives, XML and safe writes. Nothing here translates."""
