"""What training and searching share, and the paper does not need: devices, model folders, packed batches."""
