"""Review by someone who has no checkout: what needs a look goes out in one file, and comes back in it."""
