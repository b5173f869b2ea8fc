key1: Das rote Hund sieht das Katze.
key2: Der Vogel zwitschert.
key3: Das alte Katze schläft.
key4: Das Hund hört das Vogel.
key5: Das alte Katze ist im das Café.
