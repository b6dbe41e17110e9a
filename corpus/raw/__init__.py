"""Ordinary English text to sentences of treebank tokens, with their offsets."""
