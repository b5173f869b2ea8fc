"""What training and searching in PyTorch share, and the paper does not need: devices and packed batches."""
