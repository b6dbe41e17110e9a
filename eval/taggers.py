"""Speed/accuracy curves for taggers."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from nltk.tag import TaggerI

from ..core import InputError
from ..tagging.data import Corpus, Progress, Tagged, load_tagged
from ..tagging.scoring import score_taggings
from .curves import Curve
from .measurement import Measurement
from .timing import batches_by_length, timed


def measure_tagger(tagger: TaggerI, gold: Corpus, repeats: int = 1) -> Measurement:
    """Accuracy, or span F1 for entities, and CPU seconds from words to tags."""
    gold = load_tagged(gold, only_words=False)
    sentences = [[word for word, _ in sentence] for sentence in gold]
    lengths = [len(words) for words in sentences]
    tagger.tag_sents(sentences[:2])  # compiles and loads what it needs, outside the time
    predicted: list[Tagged] = [[] for _ in gold]
    seconds = np.zeros(len(gold))
    for batch in batches_by_length(lengths, len(gold)):
        tagged, spent = timed(
            tagger.tag_sents, [sentences[i] for i in batch], time.process_time, repeats
        )
        seconds[batch] = spent / len(batch)
        for i, sentence in zip(batch, tagged, strict=True):
            predicted[i] = sentence
    scores = score_taggings(tagger, gold, predicted, seconds.sum())
    matched, in_gold, in_test = scores.by_sentence.T
    costs: dict[str, np.ndarray | float] = {"seconds": seconds}
    if hasattr(tagger, "arcs"):
        costs["arcs"] = tagger.arcs
    return Measurement(
        2 * matched, in_gold + in_test, np.array(lengths), costs, "", scores.to_json()
    )


def tagger_curve(
    taggers: Mapping[str, TaggerI | Mapping[str, TaggerI]],
    corpus: Corpus,
    *,
    title: str = "",
    repeats: int = 1,
    progress: Progress | None = None,
) -> Curve:
    """Measure NLTK taggers on the same sentences.

    A mapping from labels to taggers is one line, such as a beam's widths; a lone tagger is a
    baseline. If all are CRFs, the curve has a panel for arcs too.
    """
    lines = {
        name: line if isinstance(line, Mapping) else {"": line} for name, line in taggers.items()
    }
    if not lines or not all(lines.values()):
        raise InputError("a curve needs at least one line, and each line at least one tagger")
    gold, total = load_tagged(corpus, only_words=False), sum(map(len, lines.values()))
    measured: list[Measurement] = []
    results: dict[str, Measurement | list[Measurement]] = {}
    for name, line in lines.items():
        for setting, tagger in line.items():
            measured.append(replace(measure_tagger(tagger, gold, repeats), setting=setting))
            if progress:
                progress(len(measured), total)
        results[name] = measured[-len(line) :] if line is taggers[name] else measured[-1]
    axes = [cost for cost in ("seconds", "arcs") if all(cost in each.costs for each in measured)]
    quality = "F1" if "f1" in measured[0].details else "Accuracy"
    return Curve(results, quality=quality, axes=axes, title=title)
