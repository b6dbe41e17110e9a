"""Vector instructions, and the matrix products that are written in them."""
