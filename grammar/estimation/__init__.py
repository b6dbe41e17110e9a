"""From a treebank to a grammar: counting, split-merge training, and new labels."""
