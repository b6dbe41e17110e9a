"""The HMM beside NLTK's TnT, every smoothing method, and what binding a context saves.

python benchmarks/tagging_hmm.py
"""

import warnings
from collections import Counter

from nltk.tag.tnt import TnT
from tagging_tables import corpus, header, rate, row, timed

from parsegym.smoothing import Counts, SmoothingWarning, parse_method
from parsegym.smoothing.language import METHODS
from parsegym.tagging import HMMTagger

SIZES = (500, 2500, None)  # sentences of ud/en:train


def against_tnt() -> None:
    header("Corpus", "Tagger", "Accuracy", "Tokens/s")
    for name in ("ud/en", "ud/eu"):
        train, dev, test = (corpus(name, split) for split in ("train", "dev", "test"))
        peers = {f"TnT, C={capitals}": TnT(C=capitals) for capitals in (False, True)}
        for peer in peers.values():
            peer.train(train)
        best = max(peers, key=lambda label: peers[label].accuracy(dev))
        for label, tagger in (("parsegym", HMMTagger.train(train)), (best, peers[best])):
            row(
                name,
                label,
                f"{100 * tagger.accuracy(test):.2f}",
                f"{rate(tagger.tag_sents, test):,.0f}",
            )


def bigrams(sentences, known, outcomes=None) -> Counts:
    words = [[word if word in known else "<rare>" for word, _ in s] for s in sentences]
    return Counts.from_sequences(words, 2, outcomes)


def methods() -> None:
    """Each method smooths the transitions and the emissions, and then a word bigram model."""
    train, test = corpus("ud/en", "train"), corpus("ud/en", "test")
    seen = Counter(word for sentence in train for word, _ in sentence)
    known = {word for word, count in seen.items() if count > 1}
    outcomes = bigrams(train, known).outcomes
    header("Accuracy / bits a word", *(f"{len(train[:size]):,} sentences" for size in SIZES))
    counts = [bigrams(train[:size], known, outcomes) for size in SIZES]
    events = bigrams(test, known)
    for name in [name for name in METHODS if name != "uniform"]:
        method, cells = "mle(uniform)" if name == "mle" else name, []
        for size, seen in zip(SIZES, counts, strict=True):
            tagger = HMMTagger.train(train[:size], transitions=method, emissions=method)
            bits = parse_method(method).fit(seen).cross_entropy(events)
            cells.append(f"{100 * tagger.accuracy(test):.1f} / {bits:.2f}")
        row(name, *cells)


def binding() -> None:
    """A decoder's inner loop: every tag after every pair of tags."""
    counts = Counts.from_sequences([[tag for _, tag in s] for s in corpus("ud/en", "train")], 3)
    model = parse_method("witten-bell").fit(counts)
    compiled, contexts, tags = model.compile(), counts.contexts * 20, counts.outcomes
    ways = {
        "unbound: model(context, tag)": lambda: [[model(y, x) for x in tags] for y in contexts],
        "bound: model.given(context)": lambda: [[*map(model.given(y), tags)] for y in contexts],
        "compiled, and bound": lambda: [[*map(compiled.given(y), tags)] for y in contexts],
        "as a table: model.table(contexts)": lambda: model.table(contexts),
    }
    header("Witten–Bell tag trigrams", "ns a probability")
    for name, work in ways.items():
        row(name, f"{1e9 * min(timed(work)[1] for _ in range(3)) / len(contexts) / len(tags):,.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", SmoothingWarning)
    against_tnt()
    binding()
    methods()
