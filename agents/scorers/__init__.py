"""Words to span scores: the linear and neural scorers, and their registry."""
