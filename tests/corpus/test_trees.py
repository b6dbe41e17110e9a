import gc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import ParentedTree, Tree

from parsegym import InputError
from parsegym.corpus import Conventions, format_tree, read_trees, write_trees
from parsegym.corpus.brackets import Matches, brackets, match, scored_positions
from parsegym.corpus.penn import MAX_DEPTH
from parsegym.corpus.trees import load_treebank, tagged_words, words_of

WORDS = st.text("ab*=-é雨\xa0\u2028", min_size=1, max_size=3)
TAGS = st.builds(lambda tag, word: Tree(tag, [word]), st.sampled_from(["NN", "-LRB-", ","]), WORDS)
PHRASES = st.recursive(
    TAGS,
    lambda inner: st.builds(
        Tree, st.sampled_from(["NP", "S", "A|B"]), st.lists(inner, min_size=1, max_size=3)
    ),
    max_leaves=8,
)
TREES = st.builds(Tree, st.just("TOP"), st.lists(PHRASES, min_size=1, max_size=2))


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "trees.ptb"
        path.write_text(text, encoding="utf-8")
        return [format_tree(tree) for tree in read_trees(path, Conventions(**options))]

    return read


@given(trees=st.lists(TREES, max_size=3), name=st.sampled_from(["t.ptb", "t.ptb.gz"]))
def test_written_trees_read_back(tmp_path_factory, trees, name):
    path = tmp_path_factory.mktemp("trees") / name
    write_trees(trees, path)
    assert list(read_trees(path)) == trees


@given(tree=TREES, random=st.randoms())
def test_layout_does_not_matter(tmp_path_factory, tree, random):
    def gap():
        return random.choice([" ", "\t", "\n", "\r\n\n  "])

    def spread(node):
        if isinstance(node, str):
            return node
        return f"({gap()}{node.label()}{''.join(gap() + spread(each) for each in node)}{gap()})"

    path = tmp_path_factory.mktemp("trees") / "t.mrg"
    path.write_bytes(spread(tree).encode())
    assert list(read_trees(path)) == [tree]


@given(tree=TREES)
def test_words_and_brackets_agree_with_nltk(tree):
    assert tagged_words(tree) == tree.pos()
    kept = [place for place in tree.treepositions("leaves") if tree[place[:-1]].label() != ","]
    want = []
    for place in tree.treepositions():
        inside = [i for i, leaf in enumerate(kept) if leaf[: len(place)] == place]
        if place and inside and isinstance(tree[place], Tree) and tree[place].height() > 2:
            want.append((tree[place].label(), inside[0], inside[-1] + 1))
    assert sorted(brackets(tree, scored_positions(tree)).elements()) == sorted(want)


def test_brackets_and_spaces_in_words_are_escaped(read):
    tree = Tree("TOP", [Tree("NN", ["cup(s)"]), Tree("(", ["("]), Tree("CD", ["10 000"])])
    assert read(format_tree(tree)) == ["(TOP (NN cup-LRB-s-RRB-) (-LRB- -LRB-) (CD 10\xa0000))"]


def test_a_failed_write_keeps_the_old_file(tmp_path, cases):
    path = tmp_path / "out.ptb"
    path.write_text("old")
    with pytest.raises(InputError):
        write_trees(read_trees(cases / "trees/extra_close.ptb"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("( (ROOT (NP (NN a))) )", "(TOP (NP (NN a)))"),
        ("(TOP ( (NP (NN a))))", "(TOP (NP (NN a)))"),
        ("(UH a)", "(TOP (UH a))"),
        ("( (S (NP (-NONE- *))) )", "(TOP)"),
        ("(())", "(TOP)"),
        ("(TOP)", "(TOP)"),
        ("(S \xa0\xa0 (NN a) \xa0 (NN-X b))", "(TOP (S (NN a) (NN-X b)))"),
        ("(S (NP-SBJ -NONE- *-1) (NN a))", "(TOP (S (NN a)))"),
        ("(S (-NONE-\n*) (NN a))", "(TOP (S (NN a)))"),
    ],
)
def test_untidy_trees_are_cleaned(read, text, want):
    assert read(text) == [want]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("(NN a)\nplain words", ":2: 'plain' is outside any tree"),
        ("(NN a)\n(aside)", ":2: .* needs a tag and a word"),
        ("(S\n(NN) (NN a))", ":2: .* needs a tag and a word"),
        ("(S (NN a) stray)", ":1: 'stray' is directly under 'S'"),
        ("(S (NN a) ((NN b)))", ":1: .* has no label"),
        ("\n(S (NN a)\n(S (NN b))", ":2: .* lacks a closing bracket"),
        ("( (S (NN a))\n( (S (NN b))))", ":1: .* a new tree starts on line 2"),
    ],
)
def test_no_word_is_dropped_or_moved_silently(read, text, error):
    with pytest.raises(InputError, match=error):
        read(text)


def test_other_treebanks_need_only_options(read):
    text = "(VROOT (S:x (NP-NOM (N Regen)) (NP (LEER *)) (V fällt)) ($. .))"
    have = read(text, roots="VROOT", empty_tags=["LEER"], function_marks=":")
    assert have == ["(TOP (S (NP-NOM (N Regen)) (V fällt)) ($. .))"]


def test_depth_is_bounded_by_the_limit_and_not_by_recursion(tmp_path, read):
    def nested(depth):
        return "(TOP " + "(S (NN a) " * (depth - 1) + "(NN z)" + ")" * depth

    assert read(nested(MAX_DEPTH)) == [nested(MAX_DEPTH)]
    [tree] = load_treebank(tmp_path / "trees.ptb")
    assert len(words_of(tree)) == MAX_DEPTH
    assert match(tree, tree) == (MAX_DEPTH - 1,) * 3
    with pytest.raises(InputError, match=r":1: .* limit of 10,000"):
        read(nested(MAX_DEPTH + 1))


def test_the_limit_counts_after_the_length_filter():
    trees = [Tree("TOP", [Tree("NN", ["a"])] * length) for length in (3, 0, 2, 5, 1, 2)]
    assert [len(tree) for tree in load_treebank(trees, max_length=2, limit=2)] == [2, 1]
    with pytest.raises(InputError, match="no trees of at most 2 words"):
        load_treebank(trees[:2], max_length=2)
    with pytest.raises(InputError, match="limit is 0"):
        load_treebank(trees, limit=0)
    assert gc.isenabled()


def test_trees_from_nltk_are_cleaned_and_left_unchanged():
    text = "(S (NP-SBJ (-NONE- *)) (VP-1 (VB Go)))"
    tree = ParentedTree.fromstring(text)
    assert load_treebank([tree]) == [Tree.fromstring("(TOP (S (VP (VB Go))))")]
    assert tree == ParentedTree.fromstring(text)
    with pytest.raises(InputError, match="item 2 of the treebank is a str"):
        load_treebank([tree, text])


def test_f1_is_defined_without_brackets():
    assert Matches(0, 0, 0).f1 == 1
    for empty in (Matches(0, 3, 0), Matches(0, 0, 3)):
        assert (empty.f1, empty.precision, empty.recall) == (0, 0, 0)
    assert (Matches(1, 4, 2).precision, Matches(1, 4, 2).recall) == (0.5, 0.25)
