"""§6.2 and Table 3: train a baseline and its variations, and compare them."""
