"""The last stage: the new lines go into the file, and the source's words go out of it."""
