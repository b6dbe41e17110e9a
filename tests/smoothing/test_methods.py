"""Each method against NLTK, or against its formula worked out apart."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from nltk import lm
from nltk.probability import FreqDist, SimpleGoodTuringProbDist

from parsegym import InputError
from parsegym.smoothing import (
    END,
    MLE,
    START,
    AddOne,
    ChurchGale,
    Count,
    Counts,
    GoodTuring,
    JelinekMercer,
    Katz,
    KneserNey,
    ModifiedKneserNey,
    MooreQuirk,
    Probability,
    SmoothingWarning,
    Uniform,
    WittenBell,
    parse_method,
)


def zipf_words(seed, size, types=400):
    return [f"w{rank % types}" for rank in np.random.default_rng(seed).zipf(1.3, size)]


def bigrams(seed, size=4000):
    words = zipf_words(seed, size)
    return Counter(((before,), word) for before, word in pairwise(words))


OUTCOMES = [f"w{rank}" for rank in range(400)]


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("add-one", 1 / 6),
        ("one-count(offset=0)", 1 / 12),
        ("witten-bell", 2 / 15),
        ("absolute-discounting(discount=0.5)", 1 / 9),
        ("interpolation(weight=0.7)", 0.1),
    ],
)
def test_the_unseen_outcome_of_counts_two_one_zero(expression, want):
    model = parse_method(expression).fit(Counts({((), "a"): 2, ((), "b"): 1}, "abc"))
    assert float(model((), "c")) == pytest.approx(want)


@pytest.mark.parametrize(
    ("expression", "peer"),
    [
        ("mle", lambda: lm.MLE(3)),
        ("add-one", lambda: lm.Laplace(3)),
        ("add-lambda(amount=0.3)", lambda: lm.Lidstone(0.3, 3)),
        ("witten-bell(witten-bell(mle))", lambda: lm.WittenBellInterpolated(3)),
        (
            "absolute-discounting(absolute-discounting(mle, discount=0.6), discount=0.6)",
            lambda: lm.AbsoluteDiscountingInterpolated(3, 0.6),
        ),
        (
            "kneser-ney(kneser-ney(mle, discount=0.6), discount=0.6)",
            lambda: lm.KneserNeyInterpolated(3, 0.6),
        ),
    ],
)
def test_agrees_with_nltk_lm(expression, peer):
    # On a ring of words, the two libraries' ways of padding sentences do not come into it.
    words = zipf_words(0, 150, types=9)
    trigrams = [(words[i - 2], words[i - 1], words[i]) for i in range(len(words))]
    peer = peer()
    peer.fit([[gram[cut:] for gram in trigrams for cut in range(3)]], words)
    counts = Counts([(gram[:2], gram[2]) for gram in trigrams], peer.vocab)
    model = parse_method(expression).fit(counts)
    contexts = counts.contexts
    if expression != "mle":
        contexts = product(set(words), repeat=2)
    for context in contexts:
        want = [peer.score(word, context) for word in model.outcomes]
        np.testing.assert_allclose(model.table([context])[0], want, rtol=1e-12)


def test_good_turing_agrees_with_nltk():
    words = zipf_words(1, 3000, types=5000)
    outcomes = [f"w{rank}" for rank in range(5000)]
    peer = SimpleGoodTuringProbDist(FreqDist(words), bins=len(outcomes))
    model = GoodTuring().fit(Counts([((), word) for word in words], outcomes))
    np.testing.assert_allclose(model.table([()])[0], [peer.prob(x) for x in outcomes], rtol=1e-9)


def row_and_frequencies(events, context):
    row = {word: count for (before, word), count in events.items() if before == context}
    return row, sum(row.values()), Counter(events.values())


def three_discounts(n):
    y = n[1] / (n[1] + 2 * n[2])
    return {r: r - (r + 1) * y * n[r + 1] / n[r] for r in (1, 2, 3)}


def check_backoff(model, context, seen):
    unseen = (1 - sum(seen.values())) / (len(OUTCOMES) - len(seen))
    np.testing.assert_allclose(model.table([context])[0], [seen.get(x, unseen) for x in OUTCOMES])


def test_katz_follows_its_formula():
    events = bigrams(2)
    row, total, n = row_and_frequencies(events, ("w2",))
    common = 4 * n[4] / n[1]
    ratio = {r: ((r + 1) * n[r + 1] / n[r] / r - common) / (1 - common) for r in (1, 2, 3)}
    model = Katz(Uniform(), threshold=3).fit(Counts(events, OUTCOMES))
    check_backoff(model, ("w2",), {x: ratio.get(c, 1) * c / total for x, c in row.items()})


def test_moore_quirk_follows_its_formula():
    events = bigrams(2)
    row, total, n = row_and_frequencies(events, ("w2",))
    beta, discount = 0.4 * len(row) / total, three_discounts(n)
    seen = {x: (1 - beta) * (c - discount[min(c, 3)]) / total + beta / 400 for x, c in row.items()}
    check_backoff(MooreQuirk(Uniform(), delta=0.4).fit(Counts(events, OUTCOMES)), ("w2",), seen)


def test_modified_kneser_ney_follows_its_formula():
    events = bigrams(2)
    row, total, n = row_and_frequencies(events, ("w2",))
    taken = {x: three_discounts(n)[min(c, 3)] for x, c in row.items()}
    continued = Counter(word for _, word in events)
    want = [
        (row.get(x, 0) - taken.get(x, 0) + sum(taken.values()) * continued[x] / len(events)) / total
        for x in OUTCOMES
    ]
    model = ModifiedKneserNey(MLE()).fit(Counts(events, OUTCOMES))
    np.testing.assert_allclose(model.table([("w2",)])[0], want)


def test_church_gale_in_one_bucket_is_good_turing_over_all_pairs():
    events = bigrams(3)
    counts = Counts(events, OUTCOMES)
    peer = SimpleGoodTuringProbDist(FreqDist(events), bins=len(counts.contexts) * len(OUTCOMES))
    want = np.array([peer.prob((("w1",), x)) for x in OUTCOMES])
    model = ChurchGale(AddOne(), smallest=10**6).fit(counts)
    np.testing.assert_allclose(model.table([("w1",)])[0], want / want.sum())


def test_church_gale_gains_from_its_buckets():
    counts, test = Counts(bigrams(3), OUTCOMES), Counts(bigrams(4))
    one_bucket = ChurchGale(AddOne(), smallest=10**6).fit(counts).cross_entropy(test)
    assert ChurchGale(AddOne()).fit(counts).cross_entropy(test) < one_bucket - 0.5


def test_kneser_ney_keeps_raw_counts_after_the_start():
    counts = Counts.from_sequences([["a"], ["a"], ["a"], ["b"]], 3).coarser(continuations=True)
    assert counts.count((START,), "a") == Count(3)
    assert counts.count(("a",), END) == Count(1)


def test_em_never_raises_the_held_out_cross_entropy():
    counts, heldout = Counts(bigrams(5), OUTCOMES), Counts(bigrams(6))
    models = [JelinekMercer(AddOne(), steps=steps).fit(counts, heldout) for steps in range(8)]
    losses = [model.cross_entropy(heldout) for model in models]
    assert (np.diff(losses) <= 1e-12).all() and losses[-1] < losses[0] - 0.05


@pytest.mark.parametrize(
    "expression", ["add-lambda(amount=1e-12)", "kneser-ney(discount=1e-12)", "one-count(scale=0)"]
)
def test_vanishing_smoothing_is_mle(expression):
    counts = Counts(bigrams(7, 300), OUTCOMES)
    have = parse_method(expression).fit(counts).table(counts.contexts)
    np.testing.assert_allclose(have, MLE().fit(counts).table(counts.contexts), atol=1e-8)


def test_counts_and_probabilities_do_not_mix():
    assert (Count(1) + Count(3) * Probability(0.5)) / Count(5) == Probability(0.5)
    assert Probability(0.5) * Count(4) == Count(2)
    for mistake in (
        lambda: Count(1) + Probability(0.5),
        lambda: Count(1) * Count(1),
        lambda: Probability(0.5) / Count(1),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_mle_says_where_it_is_undefined():
    model = MLE().fit(Counts.from_sequences(["ab"], 2))
    for form in (model, model.compile()):
        assert form(("a",), "b") == Probability(1)
        with pytest.raises(InputError, match="undefined after"):
            form(("z",), "a")


@pytest.mark.filterwarnings("ignore::parsegym.smoothing.SmoothingWarning")
def test_fractions_are_refused_only_where_counts_of_counts_are_needed():
    counts = Counts.from_table(np.array([[0.5, 1.5, 0]]))
    assert float(WittenBell(Uniform()).fit(counts)((0,), 2)) == pytest.approx(1 / 6)
    for name in ("one-count", "katz", "good-turing", "kneser-ney", "church-gale", "moore-quirk"):
        with pytest.raises(InputError, match="needs whole counts"):
            parse_method(name).fit(counts)


@pytest.mark.parametrize("method", [Katz, KneserNey, ModifiedKneserNey, GoodTuring])
def test_unusable_counts_of_counts_warn(method):
    with pytest.warns(SmoothingWarning):
        method().fit(Counts({((), "a"): 20, ((), "b"): 20}, "abc"))


def test_names_may_be_typed_in_any_style():
    for text in ("Kneser–Ney(add_one, discount=.5)", " KneserNey( AddOne(), discount = 5e-1 ) "):
        assert parse_method(text) == KneserNey(AddOne(), discount=0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kneser-nay", "Did you mean kneser-ney"),
        ("katz(", "Cannot read"),
        ("", "Cannot read"),
        ("add-lambda(0.5)", "Cannot read"),
        ("katz(k=3)", "it has threshold"),
        ("interpolation(weight=2)", "between 0 and 1"),
        ("add-lambda(amount=nan)", "finite"),
    ],
)
def test_bad_expressions_name_their_fault(text, message):
    with pytest.raises(InputError, match=message):
        parse_method(text)
