import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import parsegym
from parsegym import InputError

spacy = pytest.importorskip("spacy")
TEXT = 'The old dog  slept in the barn. She said "stop".\n\n'


@pytest.fixture(scope="module")
def nlp():
    project = tomllib.loads((Path(parsegym.__file__).parent / "pyproject.toml").read_text())
    target = project["project"]["entry-points"]["spacy_factories"]["parsegym"]
    EntryPoint("parsegym", target, "spacy_factories").load()  # as spaCy does, once installed
    nlp = spacy.blank("en")
    nlp.add_pipe("parsegym")
    return nlp


def test_spans_have_benepars_attributes(nlp):
    doc = nlp(TEXT)
    first, second = doc.sents
    assert first._.parse_string == (
        "(S (NP (DT The) (JJ old) (NN dog)) (VP (VBD slept) "
        "(PP (IN in) (NP (DT the) (NN barn)))) (. .))"
    )
    subject, verb, stop = first._.children
    assert [token.tag_ for token in subject] == ["DT", "JJ", "NN"]
    assert (subject.text, subject._.labels, subject._.head.text) == ("The old dog", ("NP",), "dog")
    assert (stop._.labels, stop._.parse_string, [*stop._.children]) == ((), "(. .)", [])
    assert verb._.parent == first and first._.parent is None and subject._.confidence > 0.9
    assert [span.text for span in first._.constituents][1:4] == ["The old dog", "The", "old"]
    assert second[0]._.labels == ("NP",) and second[0]._.parent == second
    assert second[:-1]._.parse_string == second._.parse_string
    assert '(`` ")' in second._.parse_string and "('' \")" in second._.parse_string
    with pytest.raises(InputError, match="'old dog' is not a constituent"):
        _ = doc[1:3]._.labels


def test_pipe_parses_documents_together(nlp, monkeypatch):
    texts, parser, sizes = [TEXT, "", " ", "Rain"], nlp.get_pipe("parsegym").parser, []
    want = [[span._.parse_string for span in nlp(text).sents] for text in texts]
    analyse = parser.analyse
    monkeypatch.setattr(parser, "analyse", lambda rows: sizes.append(1) or analyse(rows))
    assert [[span._.parse_string for span in doc.sents] for doc in nlp.pipe(texts)] == want
    assert len(sizes) == 1 and want[1:3] == [[], [""]]


def test_parses_and_pipelines_are_saved(nlp, tmp_path):
    doc = nlp(TEXT)
    nlp.to_disk(tmp_path)
    twins = spacy.tokens.Doc(nlp.vocab).from_bytes(doc.to_bytes()), spacy.load(tmp_path)(TEXT)
    for twin in twins:
        assert [s._.parse_string for s in twin.sents] == [s._.parse_string for s in doc.sents]


def test_sentences_that_are_already_marked_are_kept(nlp):
    doc = spacy.tokens.Doc(nlp.vocab, ["Rain", "fell", "hard"], sent_starts=[True, False, True])
    with pytest.raises(InputError, match="was not parsed"):
        _ = doc[:2]._.labels
    assert [len([*span._.constituents]) for span in nlp(doc).sents] == [3, 1]
    with doc.retokenize() as changes:
        changes.merge(doc[:2])
    with pytest.raises(InputError, match="merged or split"):
        _ = doc[:1]._.labels
