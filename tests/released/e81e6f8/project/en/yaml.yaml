key1: The red dog sees the cat.
key2: The bird sings.
key3: The old cat sleeps.
key4: The dog hears the bird.
key5: The old cat is in the café.
