"""Under one memory cap: a randomized HMM, top-K, and the largest that exact inference allows.

python benchmarks/neural_hmm.py [memory | dev | test]
"""

import os
import subprocess
import sys

from randomized import cost
from tagging_tables import cached, corpus, header, rate, row, words_of

from parsegym.core.checkpoint import NO_CHECKPOINT
from parsegym.tagging import HMMTagger, NeuralHMMTagger, evaluate_tagger
from parsegym.tagging.data import Text
from parsegym.tagging.induced import training, vocabulary
from parsegym.tagging.induced.model import NeuralHMM
from parsegym.tagging.induced.settings import NeuralHMMSettings

CAP, STATES, EPOCHS = 16, 2048, 1
LARGEST = NeuralHMMSettings(memory=CAP, inference="exact").most_states()
RUNS = {"randomized": STATES, "top-k": STATES, "exact": LARGEST}


def likelihood(split: str) -> None:
    train, test = corpus("ud/en", "train"), corpus("ud/en", split)
    few = train[:: len(train) // 100][:100]
    for inference in RUNS:  # compiles outside the times
        NeuralHMMTagger.train(words_of(few[:9]), states=40, inference=inference, epochs=1)
    header("Inference", "States", "Perplexity", "Training s", "Accuracy", "Tokens/s")
    for inference, states in RUNS.items():
        settings = {"memory": CAP, "epochs": EPOCHS, "inference": inference, "states": states}
        model = cached(
            f"neural-hmm-{inference}-{states}",
            lambda settings=settings: NeuralHMMTagger.train(words_of(train), **settings),
        )
        scores = evaluate_tagger(model.with_tags(few), test)
        row(
            inference,
            f"{states:,}",
            f"{model.perplexity(words_of(test)):.2f}",
            f"{model.made['training_seconds']:.0f}",
            f"{scores.accuracy:.2f}",
            f"{scores.tokens_per_second:,.0f}",
        )
    counted = HMMTagger.train(few)
    accuracy, speed = evaluate_tagger(counted, test).accuracy, rate(counted.tag_sents, test)
    row("An HMM of the 100 tagged sentences", "", "", "", f"{accuracy:.2f}", f"{speed:,.0f}")


def memory() -> None:
    """The resident peak of a few steps, in a process whose malloc gives back what is freed."""
    if "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        variables = os.environ | {"MALLOC_MMAP_THRESHOLD_": "16384"}
        subprocess.run([sys.executable, __file__, "memory"], env=variables, check=True)
        return
    sentences = words_of(corpus("ud/en", "dev"))
    symbols = vocabulary.choose_symbols(Text.of(sentences).words, 2000)
    training._LEAST_STEPS = 1  # so that this short text gets batches of full size
    header("Inference", "States", "Bound, MB", "Measured, MB")
    for inference, states, cap in [*((*run, CAP) for run in RUNS.items()), ("exact", STATES, 0)]:
        given = {"inference": inference, "states": states, "epochs": 1}
        settings = NeuralHMMSettings(memory=cap or NeuralHMMSettings(**given).megabytes(), **given)

        def train(count, settings=settings):
            model = NeuralHMM(settings.states, len(symbols), settings.width)
            for weights in model.parameters():
                weights.data.normal_(std=0.3)
            text = vocabulary.encode(Text.of(sentences[:count]), symbols)
            training.fit(model, *text, settings, NO_CHECKPOINT, None)

        if cap:
            train(20)  # compiles, and loads the libraries' code
        peak = cost(lambda train=train, cap=cap: train(140 if cap else 8))[2]
        row(
            inference,
            f"{states:,}",
            f"{settings.megabytes(settings.batch_tokens()):.1f}",
            f"{peak:.1f}",
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["memory", "test"]:
        memory() if name == "memory" else likelihood(name)
