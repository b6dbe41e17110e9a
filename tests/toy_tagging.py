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


# The roles of a lone word, and of a longer entity's first, middle and last.
SPELLINGS = {
    "IOB1": "IIII",
    "IOB2": "BBII",
    "IOE1": "IIII",
    "IOE2": "EIIE",
    "BIOES": "SBIE",
    "BILOU": "UBIL",
    "BMES": "SBME",
}


def spelled(spans, n, scheme, form="{role}-{kind}"):
    """The tags of n words that hold these (type, start, end) entities."""
    tags, (lone, first, middle, last) = ["O"] * n, SPELLINGS[scheme]
    for kind, start, end in spans:
        roles = [lone] if end - start == 1 else [first, *middle * (end - start - 2), last]
        if scheme == "IOB1" and any((k, e) == (kind, start) for k, _, e in spans):
            roles[0] = "B"
        if scheme == "IOE1" and any((k, s) == (kind, end) for k, s, _ in spans):
            roles[-1] = "E"
        tags[start:end] = [form.format(role=role, kind=kind) for role in roles]
    return tags


def words_of(corpus):
    return [[word for word, _ in sentence] for sentence in corpus]


def write_columns(path, corpus):
    rows = ("".join(f"{word}\t{tag}\n" for word, tag in sentence) for sentence in corpus)
    path.write_text("\n".join(rows), encoding="utf-8")
    return path
