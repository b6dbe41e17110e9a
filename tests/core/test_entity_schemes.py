from itertools import pairwise, product

import pytest
from toy_tagging import SPELLINGS, spelled

from parsegym import InputError
from parsegym.core.entity_schemes import allowed_transitions


def every_marking(n, start=0):
    """All sets of entities of two types over n words."""
    if start == n:
        yield []
        return
    yield from every_marking(n, start + 1)
    for kind, end in product("XY", range(start + 1, n + 1)):
        yield from ([(kind, start, end), *rest] for rest in every_marking(n, end))


@pytest.mark.parametrize("scheme", SPELLINGS)
@pytest.mark.parametrize("form", ["{role}-{kind}", "{kind}_{role}"])
def test_the_allowed_paths_are_just_the_spellings_of_entities(scheme, form):
    want = {tuple(spelled(spans, 4, scheme, form)) for spans in every_marking(4)}
    labels = sorted({tag for tags in want for tag in tags})
    start, steps, end = allowed_transitions(labels, scheme.lower())
    have = {
        tuple(labels[i] for i in path)
        for path in product(range(len(labels)), repeat=4)
        if start[path[0]] and end[path[-1]] and all(steps[pair] for pair in pairwise(path))
    }
    assert have == want


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [("O B-X I-X <pad>", "BIO"), ("O B-X I-X I-Y", "IOB1"), ("B M E S", "BMES"), ("I E O", "IOE2")],
)
def test_the_scheme_is_read_off_the_labels(labels, scheme):
    have, want = (allowed_transitions(labels.split(), name) for name in (None, scheme))
    assert all((a == b).all() for a, b in zip(have, want, strict=True))


@pytest.mark.parametrize(
    ("labels", "scheme", "cause"),
    [("O S-X", "BIO", "'S-X' is no part"), ("B-X", "IOB", "IOB1, IOB2"), ("NN", None, "None of")],
)
def test_labels_and_schemes_that_do_not_fit_are_named(labels, scheme, cause):
    with pytest.raises(InputError, match=cause):
        allowed_transitions(labels.split(), scheme)
