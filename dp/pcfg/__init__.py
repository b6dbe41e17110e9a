"""Dense and sparse grammars as differentiable structures."""
