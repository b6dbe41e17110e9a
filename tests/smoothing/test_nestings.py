"""Properties of every nesting of methods."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsegym.smoothing import MLE, START, Counts, Uniform, parse_method
from parsegym.smoothing.language import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::parsegym.smoothing.SmoothingWarning")

COMBINATORS = [method for method in METHODS.values() if method is not Uniform]


def zipf_counts(seed, order, symbols, sentences):
    rng = np.random.default_rng(seed)
    corpus = [(rng.zipf(1.5, rng.integers(6)) % symbols).tolist() for _ in range(sentences)]
    return Counts.from_sequences(corpus, order)


def nest(methods):
    nesting = Uniform() if methods[-1] is MLE else None
    for method in reversed(methods):
        nesting = method(nesting)
    return nesting


def some_contexts(counts):
    """Those seen, and some that are unseen at each order."""
    return [*counts.contexts, *product([START, 1, "stranger"], repeat=counts.width)]


def check_distributions(methods, counts):
    table = nest(methods).fit(counts).table(some_contexts(counts))
    np.testing.assert_allclose(table.sum(axis=1), 1, rtol=1e-9)
    assert (table >= 0).all() if MLE in methods else (table > 0).all()


nestings = st.lists(st.sampled_from(COMBINATORS), min_size=1, max_size=4)
corpora = st.builds(
    zipf_counts,
    seed=st.integers(0, 2**32 - 1),
    order=st.integers(1, 3),
    symbols=st.sampled_from([1, 3, 40]),
    sentences=st.sampled_from([1, 5, 200]),
)


@pytest.mark.parametrize("upper", COMBINATORS)
def test_every_pair_of_methods_sums_to_one(upper):
    counts = zipf_counts(0, order=2, symbols=60, sentences=300)
    for lower in COMBINATORS:
        check_distributions([upper, lower], counts)


@settings(max_examples=150)
@given(nestings, corpora)
def test_every_nesting_sums_to_one(methods, counts):
    check_distributions(methods, counts)


@given(nestings, corpora)
def test_unbound_bound_and_compiled_agree(methods, counts):
    model = nest(methods).fit(counts)
    compiled = model.compile()
    contexts = some_contexts(counts)[-12:]
    want = model.table(contexts)
    np.testing.assert_allclose(compiled.table(contexts), want, rtol=1e-12)
    for context, row in zip(contexts, want, strict=True):
        for bound in (model.given(context), compiled.given(context)):
            np.testing.assert_allclose([float(bound(x)) for x in model.outcomes], row, rtol=1e-12)
        assert float(model(context, model.outcomes[0])) == pytest.approx(row[0])


@given(nestings)
def test_a_nesting_reads_back_from_its_text(methods):
    assert parse_method(str(nest(methods))) == nest(methods)
