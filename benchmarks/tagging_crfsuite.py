"""The first-order CRF beside python-crfsuite, on the very same features.

python benchmarks/tagging_crfsuite.py tune | test [CORPUS...]
"""

import sys
from collections import Counter
from functools import cache
from itertools import chain, groupby

import numpy as np
import pycrfsuite
from tagging_tables import OUT, corpus, header, row, timed, words_of

from parsegym.tagging import CRFTagger, FeatureCRFTagger
from parsegym.tagging.crf import features, training
from parsegym.tagging.data import Examples, Index

TEMPLATES = features.TEMPLATES["rich"]
DENSE = {"feature.possible_states": True}  # a weight for every feature and tag, as we have
TRIED = [
    ("lbfgs", {"c1": 0.05, "c2": 0.05, "max_iterations": 100}),
    ("lbfgs", {"c2": 0.1, "max_iterations": 60}),
    ("lbfgs", {"c2": 0.1, "max_iterations": 60, **DENSE}),
    ("lbfgs", {"c2": 0.5, "max_iterations": 60, **DENSE}),
    ("l2sgd", {"c2": 0.1, "max_iterations": 10}),
    ("l2sgd", {"c2": 0.1, "max_iterations": 10, **DENSE}),
    ("pa", {"max_iterations": 10}),
    ("pa", {"max_iterations": 10, **DENSE}),
    ("ap", {"max_iterations": 10}),
]
CHOSEN = [TRIED[5], TRIED[6]]  # on dev: level with the most accurate in half its time; the fastest


def attributes(word):
    lower = "".join(letter.lower()[0] for letter in word)
    kinds = ["Xx"[not c.isupper()] if c.isalpha() else "d" if c.isdigit() else c for c in word]
    shape = "".join(kind for kind, _ in groupby(kinds))
    prefixes = [lower[:k] if k <= len(word) else None for k in range(1, 6)]
    suffixes = [lower[-k:] if k <= len(word) else None for k in range(1, 6)]
    return ["", word, lower, shape, "".join(k for k in "Xxd-" if k in kinds), *prefixes, *suffixes]


def extractor():
    """Our templates as strings. Like our tagger, it works out what it can once for each word."""

    @cache
    def of_word(word):
        values, by_offset = attributes(word), {offset: [] for offset in range(-2, 3)}
        for j, (attribute, offset, _) in enumerate(TEMPLATES):
            if attribute != features.PAIR and values[attribute] is not None:
                by_offset[offset].append(f"{j}={values[attribute]}")
        return *by_offset.values(), values[features.LOWER]

    def extract(words):
        near = [of_word(word) for word in ("", "", *words, "", "")]
        return [
            [
                *a[0],
                *b[1],
                *c[2],
                *d[3],
                *e[4],
                f"b={b[5]} {c[5]}",
                f"a={c[5]} {d[5]}",
                f"s={b[5]} {d[5]}",
            ]
            for a, b, c, d, e in zip(*(near[k:] for k in range(5)), strict=False)
        ]

    return extract


def described(train):
    """Each token's features, less the affixes and pairs that occur once, which we drop too."""
    tokens = [*map(extractor(), words_of(train))]
    always = {
        str(j) for j, (attribute, _, _) in enumerate(TEMPLATES) if attribute < features.PREFIX
    }
    counts = Counter(chain.from_iterable(chain.from_iterable(tokens)))
    kept = {name for name, n in counts.items() if n > 1 or name.partition("=")[0] in always}
    examples = Examples.of(train)
    ours = training.encode(examples, Index(["", *examples.text.words]), np.array(TEMPLATES))
    assert (len(kept), sum(map(counts.get, kept))) == (len(ours[0]), (ours[1] >= 0).sum())
    return [
        [
            ([name for name in token if name in kept], tag)
            for token, (_, tag) in zip(*pair, strict=True)
        ]
        for pair in zip(tokens, train, strict=True)
    ]


def train_peer(train, algorithm, settings):
    trainer = pycrfsuite.Trainer(
        algorithm, settings | {"feature.possible_transitions": True}, False
    )
    for sentence in train:
        trainer.append(*zip(*sentence, strict=True))
    OUT.mkdir(parents=True, exist_ok=True)
    trainer.train(str(OUT / "peer.crfsuite"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(OUT / "peer.crfsuite"))
    return lambda sentences: [zip(tokens, tagger.tag(tokens), strict=True) for tokens in sentences]


def compare(name, train, test, peers):
    """Only our CRF of words is charged for making the features."""
    listed, words = described(train), words_of(test)
    ready, extraction = timed(lambda: [*map(extractor(), words)])
    tokens, gold = sum(map(len, test)), [tag for sentence in test for _, tag in sentence]
    runs = {
        "CRFTagger": (lambda: CRFTagger.train(train).tag_sents, words),
        "FeatureCRFTagger": (lambda: FeatureCRFTagger.train(listed).tag_sents, ready),
    }
    for peer in peers:
        runs[f"CRFsuite {peer}"] = (lambda peer=peer: train_peer(listed, *peer), ready)
    for label, (trainer, given) in runs.items():
        tag_sents, training_seconds = timed(trainer)
        tagged = [timed(lambda t=tag_sents, g=given: t(g)) for _ in range(3)]
        tags, seconds = [tag for s in tagged[0][0] for _, tag in s], min(t for _, t in tagged)
        row(
            name,
            label,
            f"{100 * sum(map(str.__eq__, tags, gold)) / tokens:.2f}",
            f"{training_seconds:.1f}",
            f"{tokens / (seconds + extraction * (given is ready)):,.0f}",
            f"{tokens / seconds:,.0f}" if given is ready else "",
        )


if __name__ == "__main__":
    CRFTagger.train(corpus("ud/eu", "dev")[:9]).tag(["compiles"])
    FeatureCRFTagger.train([[(["compiles"], "A")]]).tag([["too"]])
    header("Corpus", "Tagger", "Accuracy", "Training s", "Tokens/s", "With features ready")
    if sys.argv[1] == "tune":
        compare("ud/eu:dev", corpus("ud/eu", "train")[::5], corpus("ud/eu", "dev"), TRIED)
    else:
        for name in sys.argv[2:] or ("ud/eu", "ud/en"):
            compare(name, corpus(name, "train"), corpus(name, "test"), CHOSEN)
