"""The back end that runs the model in PyTorch."""
