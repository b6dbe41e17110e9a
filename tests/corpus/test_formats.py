"""Treebanks and sheets as they are published."""

import gzip
import json
import logging
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree

from parsegym import InputError
from parsegym.cli import main
from parsegym.corpus import Conventions, format_tree, read_tagged, read_text, read_trees
from parsegym.corpus.conventions import MAX_NODES
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import Grammar

# "Darüber muss , nachgedacht werden (": the verb phrases have a gap at "muss".
EXPORT = """%% made up
#FORMAT 4
#BOT ORIGIN
0\tnowhere
#EOT ORIGIN
#BOS 1 0 0 0
Darüber\t\tdarüber\tPROAV\t--\tMO\t500
muss\tmüssen\tVMFIN\t3.Sg\tHD\t502
,\t--\t$,\t--\t--\t0
nachgedacht\tnachdenken\tVVPP\t--\tHD\t500\tSB\t502 %% a secondary edge
werden\twerden\tVAINF\t--\tHD\t501
(\t--\t$(\t--\t--\t0
#500\t--\tVP\t--\tOC\t501
#501\t--\tVP\t--\tOC\t502
#502\t--\tS\t--\t--\t0
#EOS 1
"""
RAISED = (
    "(TOP (S (PROAV Darüber) (VMFIN muss) ($, ,) (VP (VP (VVPP nachgedacht)) (VAINF werden))) "
    "($-LRB- -LRB-))"
)
TIGER = """<?xml version="1.0" encoding="ISO-8859-1"?>
<corpus id="c"><head><annotation><edgelabel/></annotation></head><body>
<s id="s1"><graph root="v"><terminals>
<t id="1" word="Öl" lemma="Öl" pos="NN"/><t id="2" word="&amp;" pos="KON"/>
<t id="3" word="New York" pos="NE"><secedge label="X" idref="1"/></t><t id="4" word="." pos="$."/>
</terminals><nonterminals>
<nt id="n" cat="EN-ADD"><edge label="CJ" idref="3"/><edge idref="1"/><edge idref="2"/></nt>
<nt id="v" cat="VROOT"><edge label="--" idref="n"/><edge label="--" idref="4"/></nt>
</nonterminals></graph></s></body></corpus>
"""


@pytest.fixture
def save(tmp_path):
    def save(text, name="trees.txt", encoding="utf-8"):
        data = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


def shown(path, **options):
    return [format_tree(tree) for tree in read_trees(path, Conventions(**options))]


@pytest.mark.parametrize(
    "text",
    [
        "<S ID=1> ( (NP (NN a))) </S>\n<HEADLINE> (an aside) </HEADLINE>\n",
        '<?xml version="1.0"?>\n<corpus>\n<!-- (NN no)\n-->\n  <su id="1">\n(NP (NN a))\n</su>',
        "/* (NN no) */ (NP /*\n".replace(" /*\n", " (NN a)) /~* (\n) *~/ // (NN no)"),
        "<DATE>\n2001 (May)\n</DATE>\n(NP (NN a))",
        "*x* (c) *x*\n(NP\n(NN a))",
    ],
)
def test_markup_between_trees_is_passed_over(save, text):
    assert shown(save(text)) == ["(TOP (NP (NN a)))"]


def test_markup_inside_a_tree_is_words(save):
    assert shown(save("(NP (SYM /*)\n(SYM <b>) (SYM\n*/))")) == [
        "(TOP (NP (SYM /*) (SYM <b>) (SYM */)))"
    ]


@pytest.mark.parametrize("name", ["a.psd", "A.PSD.gz"])
def test_historical_files_keep_only_the_text(save, name):
    text = """( (CODE {COM:two words})) (CODE <P_1>) ( (VERSION (FORMAT dash)))
( (METADATA (AUTHOR John Smith) (X)) (IP (NP *exp*) (C 0) (NUM-N 0) (NP (CODE <x>))
  (N (ORTHO rye) (METADATA (LEMMA rye)))) (ID A,1))"""
    assert shown(save(text, name)) == ["(TOP (IP (NUM-N 0) (N rye)))"]
    assert list(read_tagged(save(text, name))) == [[("0", "NUM-N"), ("rye", "N")]]


@pytest.mark.parametrize(
    ("text", "options", "want"),
    [
        ("(S (X *t*) (C 0) (N a0))", {"empty_words": r"\*.*|0"}, "(S (N a0))"),
        ("(S (EDITED-1 (N a) (N b)) (CODE x) (N c))", {"drop_labels": "EDITED CODE"}, "(S (N c))"),
        ("(S (NNS dogs dog) (. .))", {"terminals": "first"}, "(S (NNS dogs) (. .))"),
        ("(S (N pomme de terre))", {"terminals": "join"}, "(S (N pomme\xa0de\xa0terre))"),
        ("(S (N a-bs-a-b) (, ---) (N c))", {"lemma_mark": "-"}, "(S (N a-bs) (, -) (N c))"),
    ],
)
def test_options_say_what_a_word_is(save, text, options, want):
    assert shown(save(text), **options) == [f"(TOP {want})"]
    conventions = Conventions(**options)
    trees = load_treebank(save(text), conventions=conventions)
    assert load_treebank(trees, conventions=conventions) == trees


def test_a_historical_file_under_another_name_is_not_misread_in_silence(save):
    with pytest.warns(UserWarning, match=r"trees.txt:1: .*end its name in \.psd"):
        shown(save("( (IP (N rye)) (ID A,1))"))


def test_a_chinese_document_may_have_no_sentence(save):
    assert shown(save("<DOC>\n<DOCID>1</DOCID>\n</DOC>\n", "a.fid")) == []


def test_export_is_read_with_crossing_branches_raised(save):
    assert shown(save(EXPORT)) == [RAISED]
    assert "(VP-OC (VP-OC " in shown(save(EXPORT), function_marks="")[0]
    assert shown(save("#BOS 1\nJa  ITJ  --  --  0\n#EOS 1")) == ["(TOP (ITJ Ja))"]
    assert "$-LRB-" in Conventions(punctuation="$(").punctuation


def test_tiger_is_read_in_the_encoding_that_it_declares(save):
    want = "(TOP (EN-ADD (NN Öl) (KON &) (NE New\xa0York)) ($. .))"
    assert shown(save(TIGER, "a.xml.gz", "latin-1")) == [want]


@st.composite
def graphs(draw):
    """The parents of phrases and of words; phrase k is #500 + k, and -1 is the root."""
    phrases = [draw(st.integers(-1, k - 1)) for k in range(draw(st.integers(0, 5)))]
    return phrases, draw(st.lists(st.integers(-1, len(phrases) - 1), min_size=1, max_size=7))


@given(graphs())
def test_both_formats_keep_every_word_and_every_unbroken_phrase(tmp_path_factory, graph):
    phrases, words = graph
    nodes = [(f"w{k}", "T", parent) for k, parent in enumerate(words)]
    nodes += [(f"#{500 + k}", f"P{k}", parent) for k, parent in enumerate(phrases)]
    rows = [f"{name} {label} -- -- {(500 + up) * (up >= 0)}" for name, label, up in nodes]
    xml = [f'<t id="w{k}" word="w{k}" pos="T"/>' for k in range(len(words))]
    for k in range(len(phrases)):
        edges = "".join(f"<edge idref={quoteattr(name)}/>" for name, _, up in nodes if up == k)
        xml.append(f'<nt id="#{500 + k}" cat="P{k}">{edges}</nt>')
    folder = tmp_path_factory.mktemp("graphs")
    (folder / "a").write_text("\n".join(["#BOS 1", *rows, "#EOS 1"]))
    (folder / "b").write_text(f"<corpus><s><graph>{''.join(xml)}</graph></s></corpus>")
    tree, same = read_trees(folder)
    assert tree == same and tree.leaves() == [f"w{k}" for k in range(len(words))]

    def is_under(parent, phrase):
        return parent == phrase or (parent >= 0 and is_under(phrases[parent], phrase))

    have = {node.label(): node.leaves() for node in tree.subtrees()}
    for k in range(len(phrases)):
        inside = [at for at, parent in enumerate(words) if is_under(parent, k)]
        assert (f"P{k}" in have) == bool(inside)
        if inside and inside[-1] - inside[0] + 1 == len(inside):
            assert have[f"P{k}"] == [f"w{at}" for at in inside]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("(NN a)\n/* open\n(NN b)", ":2: the comment .* never closed"),
        ("<alpino_ds>\n<node cat='top'/>\n</alpino_ds>", "only XML that is read is TIGER"),
        ("<corpus>\n<w>a</w></corpus>", "only XML that is read is TIGER"),
        ("(S (VP (V 0=go) (P 2=up)) (N 1=it))", ":1: .*discbracket"),
        ("1\ta\t_\tX", ":1: .*expected Penn brackets, NEGRA export or TIGER-XML"),
        ("1\ta" + "\t_" * 8, "CoNLL-U has dependencies"),
        ("(0 (1 IP (2 N rye)))", "CorpusSearch"),
        ("(S (NNS dogs dog))", "--terminals first"),
        ("(S" + " (N a)" * MAX_NODES + ")", "limit of 200,000"),
        ("<corpus>" + "<a>" * 10_000, "limit of 10,000"),
        (EXPORT.replace("#EOS 1", ""), ":6: .* no #EOS"),
        (EXPORT.replace("#EOT ORIGIN", ""), ":3: .* no #EOT"),
        (EXPORT.replace("OC\t502", "OC\t500"), ":6: .* inside itself"),
        (EXPORT.replace("OC\t502", "OC\t509"), ":6: .* no phrase #509"),
        (EXPORT.replace("\tHD\t501", ""), ":11: a row needs"),
        (TIGER.replace("<corpus", '<!DOCTYPE c [<!ENTITY e "x">]><corpus'), ":2: .*not expanded"),
        (TIGER.replace("&amp;", "&ouml;"), ":4: .*not expanded"),
        (TIGER.replace("</corpus>", ""), "not well-formed"),
        (TIGER.replace('idref="4"', 'idref="3"'), ":8: .*two parents"),
        (TIGER.replace(' pos="KON"', ""), ":4: <t> has no pos"),
        (TIGER.replace("<body>", '<body><subcorpus external="file:b"/>'), "another file"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_understood_is_refused(save, text, error):
    with pytest.raises(InputError, match=error):
        shown(save(text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", '"Token"\t"NER_tags"\n"a,"""\tX\n"\t"\n'),
        ("a.TSV.gz", '\n\t\nID\tWORD\tPOS\tLemma\n1\t"a,"""\tX\ta\n2\t""""\t""""\t_\n'),
        ("a.tsv", '"a,"""\t"X"\t""\n""""\t""""\t""\n""\t""\t""\n'),
        ("a.csv", 'word,tag\r\n"a,""",X,\r\n"""",""""\r\n,\r\n'),
        ("a.csv", '"a,""";X\n"""";""""\n;\n'),
        ("a.conll", 'a," X\n" "\n'),
        ("a.tsv", 'ID\tFORM\tUPOS\n1\t"a,"""\t_\tX' + "\t_" * 6 + '\n2\t"\t_\t"' + "\t_" * 6),
    ],
)
def test_sheets_read_as_they_are_meant(save, name, text):
    assert list(read_tagged(save(text, name))) == [[('a,"', "X"), ('"', '"')]]


@pytest.mark.parametrize(
    "text",
    [
        "Sentence #,Word,Tag\nSentence: 1,a,X\n,b,Y\nSentence: 2,c,Z",
        "sentence_id,word,tag\n1,a,X\n1,b,Y\n2,c,Z",
        "word,POS\na,X\nb,Y\nWord,POS\nc,Z",
    ],
)
def test_a_sheet_may_part_sentences_without_blank_rows(save, text):
    assert list(read_tagged(save(text, "a.csv"))) == [[("a", "X"), ("b", "Y")], [("c", "Z")]]


def test_inline_tags_are_not_read_as_columns(save):
    with pytest.raises(InputError, match=":1: holds word/TAG pairs"):
        list(read_tagged(save("The/DT dog/NN\nA/DT cat/NN")))


def test_a_column_is_chosen_by_its_title(save):
    assert list(read_tagged(save("Word\tPOS\tLabel\na\tX\tO", "a.tsv"), "pos")) == [[("a", "X")]]


@pytest.mark.parametrize(
    ("encoding", "word"), [("latin-1", "é"), ("gb18030", "雨"), ("utf-16", "猫")]
)
def test_other_encodings_are_read_when_named(save, capsys, encoding, word):
    path = save(f"(S (N {word}))\n", encoding=encoding)
    assert next(read_trees(path, encoding=encoding)).leaves() == [word]
    assert next(read_tagged(path, encoding=encoding)) == [(word, "N")]
    assert next(read_text(path, encoding=encoding))[-1] == f"{word}))"
    assert main(["inspect", str(path), "--encoding", encoding]) == 0
    assert f"(N {word})" in capsys.readouterr().out
    assert main(["inspect", str(path)]) == 2
    assert "--encoding" in capsys.readouterr().err
    assert main(["inspect", str(path), "--encoding", "hex"]) == 2


def test_inspect_shows_what_was_read(cases, save, capsys):
    main(["inspect", str(cases / "trees/bare_empties.psd"), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["trees"], found["words"], found["roots"]) == (2, 10, {"IP": 2})
    assert found["dropped"] == {"empty elements": 5, "ID nodes": 2}
    assert found["labels"] == {"NP": 3, "IP": 3, "CP": 1} and found["tags"]["VBD"] == 3
    assert Tree.fromstring(found["example"]).leaves()[0] == "found"
    main(["inspect", str(save(EXPORT)), "--drop-labels", "vp"])
    printed, warned = capsys.readouterr()
    assert "No node has the label vp" in warned
    assert "NEGRA export" in printed and "raised 2 crossing branches" in printed


def test_grammar_says_what_it_read_and_keeps_the_options(save, tmp_path, capsys):
    path, out = save("(S (CODE x) (N a) (V b))"), tmp_path / "g"
    main(["grammar", str(path), "--out", str(out), "--drop-labels", "CODE"])
    line = "1 trees, 2 words; roots S 100%; tags N 50%  V 50%; dropped 1 CODE nodes"
    assert line in capsys.readouterr().err
    assert Grammar.load(out).conventions == Conventions(drop_labels="CODE")
    assert not logging.getLogger("parsegym.corpus").handlers


def test_conventions_of_the_first_release_are_saved_as_they_were():
    saved = Conventions(roots="VROOT").to_saved()
    assert list(saved) == ["roots", "empty_tags", "function_marks", "punctuation"]


@pytest.mark.parametrize(
    "text",
    [
        "#BOS 1\n" + "a N -- -- 0\n" * 4,
        "<corpus><graph>" + "".join(f'<t id="{k}" word="a" pos="N"/>' for k in range(4)),
    ],
)
def test_a_graph_is_refused_at_its_first_node_too_many(text, tmp_path, monkeypatch):
    monkeypatch.setattr("parsegym.corpus.formats.graphs.MAX_NODES", 3)
    (tmp_path / "unended").write_text(text)
    with pytest.raises(InputError, match="more nodes than the limit of 3"):
        list(read_trees(tmp_path / "unended"))
