"""`.pcfg` files against NLTK's own reader."""

import random
from collections import Counter

import pytest
from nltk import PCFG

from parsegym import InputError
from parsegym.grammar import Grammar

SYMBOLS = ["S", "A", "b/C", "D-1", "E^<F>", "É", "G-", "1"]
WORDS = ["'a'", '"b"', '"it\'s"', "'#'", "'|'", "'[1]'", "'c d'", "'->'", "'\xa0'", "'e \\\n f'"]
ODD = ["|", "''", "[0.0]", "\\\n", "\n", "#", "%start A\n", "\xa0", "\r", " ", "'", "->", "\\"]


def random_text(rng):
    names, lines = rng.sample(SYMBOLS, 3), []
    for name in names:
        shares = rng.choice([["1.0"], ["1."], [".5", "0.5"], ["0.995", "0"], ["0.3", "0.7"]])
        sides = [
            [*rng.choices(names + WORDS, k=rng.randint(1, 3)), f"[{share}]"] for share in shares
        ]
        parts = [name, "->", *sides[0], *(["|", *sides[1]] if sides[1:] else [])]
        gaps = rng.choices([" ", "\t", "  ", " \\\n ", ""], [20, 2, 2, 1, 1], k=len(parts))
        lines.append("".join(gap + part for gap, part in zip(gaps, parts, strict=True)))
    lines.insert(rng.randrange(4), rng.choice(["", "# a note", f"%start {names[1]}"]))
    text = rng.choice(["\n", "\r\n"]).join(lines)
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(ODD) + text[at:] if rng.random() < 0.4 else text


def probabilities(pcfg):
    totals = Counter()
    for rule in pcfg.productions():
        totals[rule.lhs(), rule.rhs()] += rule.prob()
    return dict(+totals)


def test_what_nltk_accepts_loads_alike_or_is_refused(tmp_path):
    rng, outcomes, path = random.Random(0), Counter(), tmp_path / "g.pcfg"
    for _ in range(1500):
        path.write_bytes(random_text(rng).encode())
        text = path.read_text(encoding="utf-8")
        try:
            want = PCFG.fromstring(text)
        except ValueError:
            continue
        try:
            have = Grammar.load(path).to_nltk()
        except InputError as error:
            assert str(error).startswith(str(path)), text
            outcomes["refused"] += 1
            continue
        assert have.start() == want.start(), text
        assert probabilities(have) == pytest.approx(probabilities(want)), text
        outcomes["loaded"] += 1
    assert outcomes["loaded"] > 500 and outcomes["loaded"] > 5 * outcomes["refused"], outcomes


def test_a_rule_past_the_limit_is_refused_before_its_end(tmp_path):
    (tmp_path / "g.pcfg").write_text("S -> " + "'a' " * 10_002 + "'")
    with pytest.raises(InputError, match="limit of 10,000 symbols"):
        Grammar.load(tmp_path / "g.pcfg")


def test_a_probability_before_its_symbols_is_named_as_the_cause(tmp_path):
    (tmp_path / "g.pcfg").write_text("S -> [0.3] 'a' | [0.7] 'b'")
    with pytest.raises(InputError, match="does not end with a probability"):
        Grammar.load(tmp_path / "g.pcfg")
