"""Changes some entries of a translated catalogue, and leaves every other byte as people have saved it."""
