"""Span scores from a network. PyTorch is imported only by what needs it."""
