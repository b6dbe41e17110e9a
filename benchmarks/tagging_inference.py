"""Every decoder of a BiLSTM-CRF: accuracy, energy, search error and speed.

python benchmarks/tagging_inference.py [ccg twitter-pos ner/wnut17]
"""

import sys

import torch
from tagging_tables import OUT, cached, corpus, header, row, timed, words_of

from parsegym.eval import Curve, Measurement, compare
from parsegym.tagging import BiLSTMCRFTagger
from parsegym.tagging.scoring import score_taggings

EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
SIZE = {"width": 64, "hidden": 64}
EPOCHS = {"ccg": (8, 8), "twitter-pos": (12, 8), "ner/wnut17": (8, 4)}  # the CRF, the networks
NETWORKS = [("bilstm", True), ("cnn", False), ("bilstm", False), ("seq2seq", False)]
REFINERS = [  # decoder, network, steps, rates to try, dev sentences to try them on
    ("descent", None, 10, (0.3, 1, 3, 10), 200),
    ("descent", None, 50, (0.1, 0.3, 1, 3), 200),
    ("warm-start", "cnn", 10, (1, 3, 10, 30, 100), 200),
    ("tailored", "cnn", 10, (0.001, 0.003, 0.01, 0.03), 50),
]


def trained(name):
    train, dev = corpus(name, "train"), corpus(name, "dev")
    epochs, network_epochs = EPOCHS[name]
    settings = SIZE | {"dev": dev, "epochs": epochs}
    full = cached(name, lambda: BiLSTMCRFTagger.train(train, embeddings=EMBEDDINGS, **settings))

    def with_networks():
        tagger = full.with_scheme(None)  # or Viterbi would mend the other decoders' errors
        for kind, local in NETWORKS:
            tagger = tagger.train_network(train, kind, local=local, epochs=network_epochs, dev=dev)
        return tagger

    full = cached(f"{name}-networks", with_networks)
    plain = settings | {"characters": False, "dropout": 0}
    return full, cached(f"{name}-plain", lambda: BiLSTMCRFTagger.train(train, **plain)).with_scheme(
        None
    )


def decoders(tagger, dev):
    """Name, decoder and how often to time it. Rates are those of lowest energy on dev."""
    yield "Viterbi", tagger, 3
    for role, kind in tagger.networks:
        yield f"{role.capitalize()}, {kind}", tagger.with_decoder(role, architecture=kind), 3
    for name, kind, steps, rates, sentences in REFINERS:
        tried = {
            r: tagger.with_decoder(name, architecture=kind, steps=steps, rate=r) for r in rates
        }
        sample = dev[:: max(len(dev) // sentences, 1)]
        energies = {r: tagger.energies(each.tag_sents(sample)).sum() for r, each in tried.items()}
        rate = min(energies, key=energies.get)
        yield f"{name.capitalize()}, {steps} steps of {rate}", tried[rate], 1


def measure(tagger, test, repeats):
    sentences = words_of(test)
    tagger.tag_sents(sentences[:9])
    runs = [timed(lambda: tagger.tag_sents(sentences)) for _ in range(repeats)]
    tagged, seconds = min(runs, key=lambda run: run[1])
    scores = score_taggings(tagger, test, tagged, seconds)
    matched, gold, predicted = scores.by_sentence.T
    lengths = [len(words) for words in sentences]
    point = Measurement(2 * matched, gold + predicted, lengths, {"seconds": seconds})
    return tagged, scores, point


def table(name):
    (full, plain), test = trained(name), corpus(name, "test")
    header(name, "Score", "p against Viterbi", "Energy", "Search errors, %", "Tokens/s")
    points = {}
    for label, decoder, repeats in decoders(full, words_of(corpus(name, "dev"))):
        tagged, scores, points[label] = measure(decoder, test, repeats)
        energies = full.energies(tagged)
        if label == "Viterbi":
            lowest = energies
        row(
            label,
            f"{scores.score:.2f}",
            f"{compare(points[label], points['Viterbi']).p_value:.3f}",
            f"{energies.mean():.2f}",
            f"{100 * (energies > lowest + 1e-4).mean():.1f}",
            f"{scores.tokens_per_second:,.0f}",
        )
    scores = measure(plain, test, 3)[1]
    row(
        "Plain model, Viterbi",
        f"{scores.score:.2f}",
        "",
        "",
        "",
        f"{scores.tokens_per_second:,.0f}",
    )
    quality = "Accuracy" if scores.f1 is None else "F1"
    Curve(points, quality=quality, axes=["seconds"], title=name).save(OUT / name.replace("/", "-"))


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or EPOCHS:
        table(name)
