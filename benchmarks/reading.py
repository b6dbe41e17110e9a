"""CPU time to read a treebank, beside NLTK's reader, which does not clean the trees."""

import sys
import time

from nltk import Tree

from parsegym.corpus.sources import parts_of
from parsegym.corpus.trees import collector_paused, load_treebank


def with_nltk(source: str) -> list[Tree]:
    """Needs one tree a line, as CRAFT has. It is given the same pause in garbage collection."""
    with collector_paused():
        lines = (text for part in parts_of(source) for _, text in part.lines if text.strip())
        return [Tree.fromstring(text, node_pattern=WORD, leaf_pattern=WORD) for text in lines]


WORD = r"[^ \t()]+"  # NLTK's own pattern splits words at no-break spaces

if __name__ == "__main__":
    source = sys.argv[1] if len(sys.argv) > 1 else "craft:train"
    for name, read in (("parsegym", load_treebank), ("nltk", with_nltk)):
        start = time.process_time()
        trees = read(source)
        print(f"{name:9}{len(trees):,} trees in {time.process_time() - start:.1f} s")
        del trees
