"""Words to nodes: one search a file, and their registry."""
