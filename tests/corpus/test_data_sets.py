from collections import Counter

import pytest

from parsegym import InputError
from parsegym.corpus import read_tagged, read_text, read_trees
from parsegym.corpus.catalog import DATA_SETS


@pytest.mark.parametrize("name", DATA_SETS)
def test_dev_splits_have_their_published_counts(corpora, name):
    lengths = [len(words) for words in read_text(f"{name}:dev")]
    split = DATA_SETS[name].splits["dev"]
    assert (len(lengths), sum(lengths)) == (split.sentences, split.tokens)
    assert all((corpora / name / each.file).is_file() for each in DATA_SETS[name].splits.values())


@pytest.mark.parametrize(
    ("source", "column", "tags"),
    [
        ("ud/en:dev", None, 17),
        ("ud/en:dev", "xpos", 49),
        ("twitter-pos:train", None, 25),
        ("ner/wnut17:dev", None, 13),
        ("ner/uner-en-ewt:dev", None, 7),
        ("ccg:train", None, 294),
    ],
)
def test_each_set_reads_the_right_column(corpora, source, column, tags):
    assert len({tag for each in read_tagged(source, column) for _, tag in each}) == tags


def test_a_tagged_set_is_not_a_treebank(corpora):
    with pytest.raises(InputError, match="holds tagged sentences, not trees"):
        next(read_trees("ud/eu:dev"))


def test_the_sample_splits_share_words_but_no_sentences():
    train, dev, test = (list(read_text(f"sample:{split}")) for split in ("train", "dev", "test"))
    assert (len(train), len(dev), len(test)) == (240, 30, 30)
    assert sorted(train + dev + test) == sorted(tree.leaves() for tree in read_trees("sample"))
    assert len({tuple(words) for words in train + dev + test}) == 300
    seen = {word for words in train for word in words}
    known = Counter(word in seen for words in dev + test for word in words)
    assert known[True] > 0.9 * known.total()


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("craft", "needs a split; choose from craft:train, craft:dev, craft:test"),
        ("sample:valid", "has no split 'valid'"),
        ("kraft:dev", "no such file or data set; the data sets are sample, craft"),
        ("craft:dev", "craft:dev is not in PARSEGYM_DATA"),
        ("", "name is empty"),
    ],
)
def test_a_wrong_name_lists_the_choices(monkeypatch, tmp_path, source, error):
    monkeypatch.setenv("PARSEGYM_DATA", str(tmp_path))
    with pytest.raises(InputError, match=error):
        next(read_trees(source))
