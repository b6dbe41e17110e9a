"""What the tagging benchmarks share: corpora, cached taggers and Markdown rows."""

import time
from functools import cache
from pathlib import Path

from parsegym.corpus import read_tagged
from parsegym.tagging import load_tagger

OUT = Path("out/tagging")
WITHOUT_TRAIN = ("ud/hi", "ud/no", "ud/sl")


@cache
def corpus(name, split, column=None):
    """Three treebanks train on nine tenths of dev, and keep the rest for tuning."""
    if name not in WITHOUT_TRAIN or split == "test":
        return list(read_tagged(f"{name}:{split}", column))
    sentences = read_tagged(f"{name}:dev", column)
    return [s for i, s in enumerate(sentences) if (i % 10 == 9) == (split == "dev")]


def words_of(sentences):
    return [[word for word, _ in sentence] for sentence in sentences]


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def cached(name, train):
    """Train once. Delete out/tagging to train again."""
    path = OUT / f"{name.replace('/', '-')}.tagger"
    if path.exists():
        return load_tagger(path)
    tagger, seconds = timed(train)
    tagger.made["training_seconds"] = seconds
    tagger.save(path)
    return tagger


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def rate(tag_sents, gold, repeats=3):
    """Tokens a second from words to tags, at best."""
    sentences = words_of(gold)
    return sum(map(len, gold)) / min(timed(lambda: tag_sents(sentences))[1] for _ in range(repeats))
