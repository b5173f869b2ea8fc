"""Ways to look inside a model, after the paper's own studies."""
