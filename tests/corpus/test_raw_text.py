import json
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk import Tree

from parsegym.agents.parser.raw_text import split_raw, splits_hyphens
from parsegym.cli.parse.sentences import raw_sentences
from parsegym.corpus.raw import sentences as splitter
from parsegym.grammar import induce

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "more-cases.json").read_text(encoding="utf-8"))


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
        ("He said \u201cno.\u201d She left.", "He said `` no . '' | She left ."),
        ("A heading\r\n\r\nOne line\r\nwraps.", "A heading | One line wraps ."),
        ("Non-toxic wild-type +/- mice.", "Non-toxic wild - type + / - mice ."),
        ("Ca2+ rose at 37°C (n=4)--fast.", "Ca2+ rose at 37 °C ( n = 4 ) -- fast ."),
        ("See https://a.org/b-c?d=1 or a-b@c.org.", "See https://a.org/b-c?d=1 or a-b@c.org ."),
        ("It rose in 1999. Then it fell.", "It rose in 1999 . | Then it fell ."),
        ("We met Sgt. Hale on Elm St. He waved.", "We met Sgt. Hale on Elm St . | He waved ."),
        ("Add 2 tbsp. of oil, 1 pkt. of salt.", "Add 2 tbsp. of oil , 1 pkt. of salt ."),
        ("See No. 5 by Jan. 3, 5 p.m. Monday.", "See No. 5 by Jan. 3 , 5 p.m. Monday ."),
        ("It took 20 min. Tom left.", "It took 20 min . | Tom left ."),
        (
            "Acme Inc., the U.S. Army (ink, etc.) won",
            "Acme Inc. , the U.S. Army ( ink , etc. ) won",
        ),
        ("So did I. Tom grew E. coli.", "So did I . | Tom grew E. coli ."),
        ("it rained. nobody came", "it rained . | nobody came"),
        ("It fell.Then it rose.[2] Why?", "It fell . | Then it rose . [ 2 ] | Why ?"),
        ('"Stop!" Tom said. Well... maybe.', "`` Stop ! '' Tom said . | Well ... maybe ."),
        ("What ? ! No!!! Fine. 😀 We left.", "What ? ! | No !!! | Fine . 😀 | We left ."),
        ("I cannot; you shouldn't've.", "I can not ; you should n't 've ."),
        ("O'Neil's \u2018best\u2019 of the \u201990s", "O'Neil 's ` best ' of the '90s"),
        ('A " spaced " quote', "A `` spaced '' quote"),
        ("¥1,200, 5€, ₹3.5 or HK$9 at 10:30", "¥ 1,200 , 5 € , ₹ 3.5 or HK$ 9 at 10:30"),
        ("Go🇳🇴🇸🇪❤️1️⃣ 👨‍👩‍👧😀!", "Go 🇳🇴 🇸🇪 ❤️ 1️⃣ 👨‍👩‍👧 😀 !"),
        ("(See a.org/b_(c), my-site.co.uk.)", "( See a.org/b_(c) , my-site.co.uk . )"),
        ("<a.b+c@d-e.org>, @ann, #tag", "< a.b+c@d-e.org > , @ann , #tag"),
        ("AT&T's C++ cafe\u0301 co\xadop", "AT&T 's C++ cafe\u0301 coop"),
        ("雨が降る。猫が寝る。", "雨が降る 。 | 猫が寝る 。"),
        ("Steps:\n1) Mix\n2) Bake it\nThen eat.", "Steps : | 1 ) Mix | 2 ) Bake it | Then eat ."),
        ("Shop\n- milk\n- two eggs\n* jam", "Shop | - milk | - two eggs | * jam"),
        ("a. Mix it\nb. Bake it", "a. Mix it | b. Bake it"),
        ("• Take the ferry past\n  Norway\n•Rest", "• Take the ferry past Norway | • Rest"),
        ("The count rose to\n3. Then it fell.", "The count rose to 3 . | Then it fell ."),
        ("It was signed by\nJ. Smith in May.", "It was signed by J. Smith in May ."),
        ("Last year we visited\nParis with friends.", "Last year we visited Paris with friends ."),
        (
            "RESULTS\rMice ate.\rNext steps\rBuy more.",
            "RESULTS | Mice ate . | Next steps | Buy more .",
        ),
        ("# Notes on it\nrain fell", "# Notes on it | rain fell"),
        ("2.1 Methods\nWe mixed it.", "2.1 Methods | We mixed it ."),
        ("Dear Ann,\nI left.", "Dear Ann , | I left ."),
        ("We won!! and Yahoo! lost.", "We won !! and Yahoo ! lost ."),
        ("1.Mix it\n2.Bake it", "1. Mix it | 2. Bake it"),
        ("◆ milk\n➔ eggs\n\uf0b7 jam\no\ttea", "◆ milk | ➔ eggs | \uf0b7 jam | o tea"),
        ("See my-town.example.nl now.", "See my-town.example.nl now ."),
        ("Ask Dr.\nLee for 1 pkt.\nof No.\n5.", "Ask Dr. Lee for 1 pkt. of No. 5 ."),
        (
            '"Why?"\nshe asked.\n"It fell.\nGo. "',
            "`` Why ? '' she asked . | `` It fell . | Go . ''",
        ),
        (
            "I saw the cat. then it ran. OK, maybe. so",
            "I saw the cat . | then it ran . | OK , maybe . | so",
        ),
        ("The equip. of 3 gals. and 2 tsp. Dijon", "The equip. of 3 gals. and 2 tsp. Dijon"),
        ("1. Mix.\n2. Bake at\n350. Then rest.", "1. Mix . | 2. Bake at 350 . | Then rest ."),
        ("We had rain.² More fell in .NET", "We had rain . ² | More fell in .NET"),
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


@pytest.mark.parametrize("split_hyphens", [True, False])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "case", [case for case in CASES if case["file"].startswith("raw/")], ids=lambda c: c["file"]
)
def test_the_listed_cases(case, end, split_hyphens, tmp_path):
    data = (FOLDER / case["file"]).read_bytes().replace(b"\n", end)
    (tmp_path / "raw").write_bytes(data)
    have = [sentence.words for sentence in raw_sentences(str(tmp_path / "raw"), split_hyphens)]
    assert have in [case["words"], *case.get("also", [])]
    assert shown(data.decode(), split_hyphens) == " | ".join(map(" ".join, have))


PIECES = [*"aT1 .,'\"`-/+()?=°@:\n\r\t\u00a0\u2019\u201d\u2014\u200b\u200d\u0301😀•"]
PIECES += ["n't", "www.", "cannot", "anti-", "Dr.", "The ", "1. ", "\ud800"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=25).map("".join)


def visible(text):
    return "".join(
        c for c in text if not c.isspace() and unicodedata.category(c) not in ("Cc", "Cf")
    )


@settings(max_examples=600)
@given(TEXTS, st.booleans())
def test_offsets_cover_every_visible_character_once(text, split_hyphens):
    tokens = [token for row in split_raw(text, split_hyphens=split_hyphens) for token in row]
    assert visible("".join(text[start:end] for _, start, end in tokens)) == visible(text)
    for word, start, end in tokens:
        typed = re.sub("[\u2019\u02bc]", "'", visible(text[start:end]))
        is_quote = word in ("``", "''", "`") and typed in '"\u201c\u201d\u201e\u2018'
        assert word and (is_quote or visible(word) == typed)


def test_the_files_of_a_folder_are_not_run_together(tmp_path):
    (tmp_path / "a.txt").write_text("It ends with no stop")
    (tmp_path / "README.md").write_text("Not this")
    (tmp_path / "b.md").write_text("and this goes on")
    first, second = raw_sentences(str(tmp_path), True)
    assert (first.words[-1], second.offsets[0]) == ("stop", (0, 3))
    assert second.file == str(tmp_path / "b.md")


@pytest.mark.parametrize("line", ["Rain fell.", "Did it?!", 'He said "go."', "It is 3.", "猫。"])
def test_a_line_that_ends_in_a_sure_stop_does_not_wait_for_the_next(line):
    lines = iter([f"{line}\n", "More\n"])
    assert next(splitter.stream_sentences(lines, True)).ends[-1] == len(line)
    assert [*lines] == ["More\n"]


def test_a_paragraph_may_be_one_long_line(tmp_path):
    (tmp_path / "raw").write_text("Dr. Lee fed the old goats. " * 20_000)
    found = list(raw_sentences(str(tmp_path / "raw"), True))
    assert len(found) == 20_000 and found[-1].offsets[-1] == (539_998, 539_999)


@pytest.mark.parametrize("piece", ["a ", "a,"])
def test_text_that_never_ends_a_sentence_is_cut_and_all_kept(piece):
    found = splitter.tokenize(piece * 50_000, split_hyphens=True)
    assert len(found) > 1 and max(len(each.words) for each in found) <= 50_000
    assert "".join(word for each in found for word in each.words) == piece.strip() * 50_000


def test_text_with_no_blank_line_is_split_as_it_comes(tmp_path, monkeypatch):
    text = 'Dr. Lee left at\n5 p.m. on Monday. "Why? Why? " she\nasked. It rained. The\nend came.\n'
    (tmp_path / "raw").write_bytes(text.encode() * 200 + b"\xff")
    seen = []
    with pytest.raises(ValueError, match="not UTF-8"):
        seen.extend(sentence.words for sentence in raw_sentences(str(tmp_path / "raw"), True))
    monkeypatch.setattr(splitter, "_BATCH", 10**9)
    whole = [sentence.words for sentence in splitter.tokenize(text * 200, split_hyphens=True)]
    assert len(whole) == 1000 and len(seen) > 950 and seen == whole[: len(seen)]
