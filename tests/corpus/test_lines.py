import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsegym import InputError
from parsegym.corpus import lines, read_text, read_trees

# Python counts several of these as spaces or line ends.
WORDS = st.text("a(#é雨☔\xa0\x1c\x85\u2009\u2028", min_size=1)


@given(
    sentences=st.lists(st.lists(WORDS, max_size=4), max_size=4),
    mark=st.sampled_from(["", "\ufeff"]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    final=st.booleans(),
    zipped=st.booleans(),
)
def test_text_reads_the_same_however_it_was_saved(
    tmp_path_factory, sentences, mark, end, final, zipped
):
    sentences = [*sentences, ["last"]]
    data = (mark + end.join(" \t".join(words) for words in sentences) + end * final).encode()
    path = tmp_path_factory.mktemp("text") / ("un été.txt" + ".GZ" * zipped)
    path.write_bytes(gzip.compress(data) if zipped else data)
    assert list(read_text(path)) == sentences


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"caf\xc3\xa9\n\xe9"), "ascii"))
    reader = read_text("-")
    assert next(reader) == ["café"]
    with pytest.raises(InputError, match=r"^<stdin>:2: byte 0xE9 is not UTF-8"):
        next(reader)


def test_a_folder_is_read_in_order_without_its_notes(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "1.mrg.gz").write_bytes(gzip.compress(b"(NN second)"))
    (tmp_path / "c.txt").write_text("(NN third)")
    (tmp_path / "a.mrg").write_text("(NN first)")
    for name in ("README", "LICENSE.txt", ".DS_Store", "documents.tsv", "a.mrg~", "b/THUMBS.DB"):
        (tmp_path / name).write_text("no trees here")
    assert [tree.leaves()[0] for tree in read_trees(tmp_path)] == ["first", "second", "third"]


def test_a_tree_cannot_run_on_into_the_next_file(tmp_path):
    (tmp_path / "a.mrg").write_text("\n(NP (NN first)")
    (tmp_path / "b.mrg").write_text("(NN second))")
    with pytest.raises(InputError, match=r"a\.mrg:2: .*closing bracket"):
        list(read_trees(tmp_path))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("plain.gz", b"words\n", "not gzip"),
        ("cut.gz", gzip.compress(b"words\n" * 50)[:-9], "cut short"),
        ("wide.txt", "words\n".encode("utf-16"), "not UTF-8"),
        ("wide-no-mark.txt", "words\n".encode("utf-16-le"), "not UTF-8"),
        ("old.txt", b"one\rtw\xf6", ":2: byte 0xF6 is not UTF-8.*--encoding"),
        ("missing.txt", None, "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, data, cause):
    if data:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        list(read_text(tmp_path / name))


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no files"):
        list(read_text(tmp_path))


@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n"])
def test_the_line_limit_is_exact(tmp_path, end):
    path = tmp_path / "long.txt"
    path.write_bytes(b"a\n" + b"x" * lines.MAX_LINE_BYTES + end)
    assert [len(text) for _, text in lines.read_lines(path)] == [1, lines.MAX_LINE_BYTES]
    path.write_bytes(b"a\n" + b"x" * (lines.MAX_LINE_BYTES + 1) + end)
    with pytest.raises(InputError, match=":2: the line is longer than the limit of 10,000,000"):
        list(lines.read_lines(path))
