"""What must come through intact: hidden from the model, and put back into what it wrote."""
