"""What published treebanks and tagged corpora hold besides plain brackets and columns."""
