"""Dynamic programs that visit a sample of their states."""
