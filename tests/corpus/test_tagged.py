import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsegym import InputError
from parsegym.corpus import read_tagged

FIELD = st.text("aB#_1é\xa0,", min_size=1, max_size=3)
SENTENCES = st.lists(st.lists(st.tuples(FIELD, FIELD), min_size=1, max_size=3), max_size=3)
CONLLU = "# text = Owls\n1\tOwls\towl\tNOUN\tNNS\t_\t0\troot\t_\t_\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, name="tagged.txt", **options):
        (tmp_path / name).write_bytes(text.encode())
        return list(read_tagged(tmp_path / name, *arguments, **options))

    return read


@given(
    sentences=SENTENCES,
    row=st.sampled_from(
        ["{w}\t{t}", "{w} {t} ", " {w}   x {t}", "{w}\t\t{t}\t", "{i}\t{w}\t_\t{t}" + "\t_" * 6]
    ),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    gap=st.sampled_from(["", " ", "\t\t", "\n"]),
)
def test_every_layout_gives_the_same_sentences(tmp_path_factory, sentences, row, end, gap):
    sentences = [*sentences, [("last", "X")]]
    blocks = [
        end.join(row.format(i=i, w=word, t=tag) for i, (word, tag) in enumerate(sentence, 1))
        for sentence in sentences
    ]
    path = tmp_path_factory.mktemp("tagged") / "data.conll"
    path.write_bytes((end + gap + end).join(blocks).encode())
    assert list(read_tagged(path)) == sentences


@pytest.mark.parametrize(
    ("column", "tag"), [(None, "NOUN"), ("XPOS", "NNS"), (5, "NNS"), ("3", "owl"), (-3, "root")]
)
def test_a_conllu_column_is_chosen_by_name_or_number(read, column, tag):
    assert read(CONLLU, column) == [[("Owls", tag)]]


def test_a_column_file_may_have_ids_and_comments(read):
    text = "# sent_id = 1\n1\tNew York\tB-LOC\t-\n2\t#\tO\t-\n"
    assert read(text, 3, word_column=2, comments=True) == [[("New York", "B-LOC"), ("#", "O")]]


@pytest.mark.parametrize(
    ("text", "column", "error"),
    [
        ("a X\n", 0, "no column 0; choose 1 to 2"),
        ("a X\n", 3, "no column 3"),
        ("a X\n", "xpos", "no column 'xpos'"),
        ("a X\n", 1, "both word and tag"),
        ("a,X\n", None, ":1: found 1 column"),
        ("a\tX\nNew York\n", None, ":2: found 1 tab-separated"),
        ("a\tX\n\tY\n", None, ":2: column 1 is empty"),
        ("1 a X\n2 b Y\n", None, ":1: column 1 numbers the words"),
        ("# id = 1\n1\ta\tX\n", None, ":2: .*comment"),
        (CONLLU, "pos", "one of id, form, lemma, upos"),
        (CONLLU.replace("NNS", "_"), "xpos", "XPOS column holds only _"),
    ],
)
def test_a_wrong_column_or_layout_is_explained(read, text, column, error):
    with pytest.raises(InputError, match=error):
        read(text, column)


def test_a_title_row_may_name_columns_of_its_own(tmp_path):
    (tmp_path / "a.csv").write_text("word,tag,Remarks\nrain,NOUN,checked\n")
    assert list(read_tagged(tmp_path / "a.csv")) == [[("rain", "NOUN")]]
