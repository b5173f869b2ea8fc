"""Links a translation's words to its source's, and places marks by those links."""
