"""Taggings scored by a weighted automaton."""
