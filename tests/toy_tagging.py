"""Made-up tagged corpora."""

import numpy as np

LEXICON = {
    "DET": ["the", "a"],
    "ADJ": ["red", "famous", "joyous", "curious"],
    "NOUN": ["dog", "can", "saw", "nation", "station", "motion"],
    "VERB": ["can", "saw", "walked", "jumped", "kicked"],
}
PATTERNS = ["DET NOUN VERB", "DET ADJ NOUN VERB DET NOUN", "DET NOUN VERB DET ADJ NOUN", "VERB"]


def english(sentences, seed=0):
    """Sentences in which only the neighbours tell the tags of "can" and "saw"."""
    rng = np.random.default_rng(seed)
    return [
        [(str(rng.choice(LEXICON[tag])), tag) for tag in rng.choice(PATTERNS).split()]
        for _ in range(sentences)
    ]


def echoes(sentences, seed=0):
    """One word gives its tag away, and a tag two places on repeats it; nothing else shows which."""
    rng = np.random.default_rng(seed)
    return [
        [(tag.lower(), tag), *[("x", "GAP"), ("x", tag)] * int(rng.integers(3, 6))]
        for tag in map(str, rng.choice(["A", "B"], sentences))
    ]


def words_of(corpus):
    return [[word for word, _ in sentence] for sentence in corpus]


def write_columns(path, corpus):
    rows = ("".join(f"{word}\t{tag}\n" for word, tag in sentence) for sentence in corpus)
    path.write_text("\n".join(rows), encoding="utf-8")
    return path
