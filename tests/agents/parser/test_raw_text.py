import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk import Tree

from parsegym.agents.parser.raw_text import split_raw, splits_hyphens
from parsegym.grammar import induce


def shown(text, split_hyphens=True):
    sentences = split_raw(text, split_hyphens=split_hyphens)
    return " | ".join(" ".join(word for word, _, _ in tokens) for tokens in sentences)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("Rain fell. It didn't stop!", "Rain fell . | It did n't stop !"),
        ("It didn\u2019t hurt Ann\u2019s dog.", "It did n't hurt Ann 's dog ."),
        (
            "Dr. Li saw Fig. 2 (e.g. the top). We left.",
            "Dr. Li saw Fig. 2 ( e.g. the top ) . | We left .",
        ),
        ("Li et al. found it in the U.S. The end.", "Li et al. found it in the U.S . | The end ."),
        ("J. R. Smith paid $3.50, or 5%.", "J. R. Smith paid $ 3.50 , or 5 % ."),
        ('"Why?" she asked. He said "no."', "`` Why ? '' she asked . | He said `` no . ''"),
        ("He said \u201cno.\u201d She left.", "He said \u201c no . \u201d | She left ."),
        ("A heading\r\n\r\nOne line\r\nwraps.", "A heading | One line wraps ."),
        ("Non-toxic wild-type +/- mice.", "Non-toxic wild - type + / - mice ."),
        ("Ca2+ rose at 37°C (n=4)--fast.", "Ca2+ rose at 37 °C ( n = 4 ) -- fast ."),
        ("See https://a.org/b-c?d=1 or a-b@c.org.", "See https://a.org/b-c?d=1 or a-b@c.org ."),
        ("It rose in 1999. Then it fell.", "It rose in 1999 . | Then it fell ."),
        ("", ""),
        (" \n\n\t", ""),
    ],
)
def test_splits_as_a_treebank_does(text, want):
    assert shown(text) == want


def test_hyphens_stay_where_the_treebank_keeps_them():
    assert shown("A well-known fact.", split_hyphens=False) == "A well-known fact ."
    assert splits_hyphens(induce([Tree.fromstring("(TOP (NP (JJ a) (HYPH -) (NN b)))")]))
    assert not splits_hyphens(induce([Tree.fromstring("(TOP (NP (JJ a-b) (NN c)))")]))


PIECES = [*"aT1 .,'\"`-/+()?=°@:\n\r\t\u00a0\u2019\u201d\u2014", "n't", "www.", "cannot", "anti-"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.booleans())
def test_offsets_cover_every_visible_character_once(text, split_hyphens):
    tokens = [token for row in split_raw(text, split_hyphens=split_hyphens) for token in row]
    assert "".join(text[start:end] for _, start, end in tokens) == "".join(text.split())
    for word, start, end in tokens:
        typed = text[start:end]
        is_quote = word in ("``", "''") and typed in ('"', "``", "''")
        assert is_quote or word in (typed, typed.replace("\u2019", "'"))
