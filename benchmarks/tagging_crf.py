"""The first-order CRF beside python-crfsuite, and CRFs of variable order.

python benchmarks/tagging_crf.py peer | orders
"""

import sys

import pycrfsuite
from tagging_tables import OUT, cached, corpus, header, rate, row, timed, words_of

from parsegym.eval import compare
from parsegym.eval.taggers import measure_tagger
from parsegym.tagging import CRFTagger
from parsegym.tagging.data import Text

LANGUAGES = {"Basque": "eu", "Bulgarian": "bg", "Hindi": "hi", "Norwegian": "no", "Slovenian": "sl"}
BUDGETS = (34, 170, 850, 1300)
XPOS_BUDGETS = (170, 850, 2550, 5000)


def peer_features(words):
    lower = ["", "", *(word.lower() for word in words), "", ""]
    return [
        [
            "bias",
            f"w={word}",
            f"case={word.istitle():d}{word.isupper():d}{word.isdigit():d}{'-' in word:d}",
            *(f"{k}={lower[i + k]}" for k in range(5)),
            *(f"p{k}={lower[i + 2][:k]}" for k in range(1, 5)),
            *(f"s{k}={lower[i + 2][-k:]}" for k in range(1, 5)),
            f"before={lower[i + 1][-3:]}",
            f"after={lower[i + 3][-3:]}",
        ]
        for i, word in enumerate(words)
    ]


def train_peer(train, algorithm, settings):
    trainer = pycrfsuite.CRFTrainer(
        algorithm, settings | {"feature.possible_transitions": True}, False
    )
    for sentence, words in zip(train, words_of(train), strict=True):
        trainer.append(peer_features(words), [tag for _, tag in sentence])
    OUT.mkdir(parents=True, exist_ok=True)
    trainer.train(str(OUT / "peer.crfsuite"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(OUT / "peer.crfsuite"))
    return lambda sentences: [
        list(zip(words, tagger.tag(peer_features(words)), strict=True)) for words in sentences
    ]


def peer() -> None:
    CRFTagger.train(corpus("ud/eu", "dev")[:9]).tag(["compiles"])
    header("Corpus", "Tagger", "Accuracy", "Training s", "Tokens/s")
    for name in ("ud/en", "ud/eu"):
        train, test = corpus(name, "train"), corpus(name, "test")
        trainers = {
            "parsegym": lambda data: CRFTagger.train(data).tag_sents,
            "crfsuite, L-BFGS": lambda data: train_peer(
                data, "lbfgs", {"c1": 0.05, "c2": 0.05, "max_iterations": 100}
            ),
            "crfsuite, SGD": lambda data: train_peer(
                data, "l2sgd", {"c2": 0.1, "max_iterations": 15}
            ),
        }
        for label, trainer in trainers.items():
            tag_sents, seconds = timed(lambda trainer=trainer, train=train: trainer(train))
            pairs = zip(tag_sents(words_of(test)), test, strict=True)
            right = sum(a == b for have, want in pairs for a, b in zip(have, want, strict=True))
            accuracy = 100 * right / sum(map(len, test))
            row(name, label, f"{accuracy:.2f}", f"{seconds:.1f}", f"{rate(tag_sents, test):,.0f}")


def search_seconds(tagger, test):
    """Viterbi alone, with the features already scored."""
    text = Text.of(words_of(test))
    emissions = tagger._emissions(text)
    return min(
        timed(lambda: tagger._automaton.best(emissions, text.offsets, None))[1] for _ in range(5)
    )


def orders() -> None:
    runs = [(language, f"ud/{code}", None, BUDGETS) for language, code in LANGUAGES.items()]
    for title, name, column, budgets in [*runs, ("English, XPOS", "ud/en", "xpos", XPOS_BUDGETS)]:
        train, dev, test = (corpus(name, split, column) for split in ("train", "dev", "test"))
        models = {f"order {k}": {"order": k} for k in range(3)}
        models |= {f"≤ {budget}": {"budget": budget} for budget in budgets}
        taggers = {
            label: cached(
                f"{name}-{column}-{'-'.join(map(str, *settings.items()))}",
                lambda settings=settings, train=train, dev=dev: CRFTagger.train(
                    train, dev=dev, **settings
                ),
            )
            for label, settings in models.items()
        }
        found = {label: measure_tagger(tagger, test, 3) for label, tagger in taggers.items()}
        slowest = search_seconds(taggers["order 2"], test), found["order 2"].total("seconds")
        header(
            title,
            "Arcs",
            "Accuracy",
            "p, order 0",
            "p, order 1",
            "p, order 2",
            "Search ×",
            "Tagging ×",
        )
        for label, point in found.items():
            row(
                label,
                f"{taggers[label].arcs:,}",
                f"{point.quality:.2f}",
                *(f"{compare(point, found[f'order {k}']).p_value:.3f}" for k in range(3)),
                f"{slowest[0] / search_seconds(taggers[label], test):.1f}",
                f"{slowest[1] / point.total('seconds'):.1f}",
            )


if __name__ == "__main__":
    {"peer": peer, "orders": orders}[sys.argv[1]]()
