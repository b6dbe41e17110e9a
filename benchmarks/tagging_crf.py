"""CRFs of fixed and variable order.

python benchmarks/tagging_crf.py [LANGUAGE...]
"""

import sys

from tagging_tables import cached, corpus, header, row, timed, words_of

from parsegym.eval import compare
from parsegym.eval.taggers import measure_tagger
from parsegym.tagging import CRFTagger
from parsegym.tagging.data import Text

LANGUAGES = {"Basque": "eu", "Bulgarian": "bg", "Hindi": "hi", "Norwegian": "no", "Slovenian": "sl"}
BUDGETS = (170, 850, 2550)
XPOS_BUDGETS = (170, 5000, 20_000)


def search_seconds(tagger, test):
    """Viterbi alone, with the features already scored."""
    text = Text.of(words_of(test))
    emissions = tagger._emissions(text)
    return min(
        timed(lambda: tagger._automaton.best(emissions, text.offsets, None))[1] for _ in range(5)
    )


def orders() -> None:
    runs = [(language, f"ud/{code}", None, BUDGETS) for language, code in LANGUAGES.items()]
    for title, name, column, budgets in [*runs, ("XPOS", "ud/en", "xpos", XPOS_BUDGETS)]:
        if sys.argv[1:] and title not in sys.argv:
            continue
        train, dev, test = (corpus(name, split, column) for split in ("train", "dev", "test"))
        models = {f"order {k}": {"order": k} for k in range(3)}
        models |= {f"≤ {budget}": {"budget": budget} for budget in budgets}
        models[f"≤ {budgets[-2]}, lasso"] = {"budget": budgets[-2], "selection": "lasso"}
        taggers = {
            label: cached(
                f"{name}-{column}-{'-'.join(map(str, [next(iter(settings)), *settings.values()]))}",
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
    orders()
