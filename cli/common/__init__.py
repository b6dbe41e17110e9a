"""What several commands share: options, guards, checkpoints and processes."""
