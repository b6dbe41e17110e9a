"""What PyTorch models share: the training loop, optimizers and their saved state."""
