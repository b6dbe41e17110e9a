"""The options that the tagger commands share, and what they select."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core import InputError

if TYPE_CHECKING:
    from ...tagging import Tagger
    from ...tagging.data import Tagged


def option(text: str, panel: str, default: str | bool = False, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=default)


CorpusArgument = Annotated[
    str, typer.Argument(help="CoNLL-U or columns: a file, .gz, folder or name:split.")
]
Model = Annotated[Path, typer.Option(help="A saved tagger.")]
Column = Annotated[
    str | None,
    option("The tag's column, from 1, or a CoNLL-U field like xpos.", "Reading", "UPOS or last"),
]
WordColumn = Annotated[str | None, option("The word's column.", "Reading", "FORM or first")]
Comments = Annotated[
    bool,
    option('Skip lines of a column file that start with "# ".', "Reading", False, "--comments"),
]
Scheme = Annotated[
    str | None,
    option(
        "The entity scheme to keep: IOB1, IOB2, IOE1, IOE2, BIOES, BILOU, BMES or none.",
        "Decoding",
        "the training data's",
    ),
]
Beam = Annotated[
    float | None,
    option("HMM and CRF: drop what scores this far behind the best; inf is exact.", "Decoding"),
]
DecoderName = Annotated[
    str | None,
    option("BiLSTM-CRF: viterbi, descent, network, local, tailored or warm-start.", "Decoding"),
]
Architecture = Annotated[
    str | None, option("Which of its networks: cnn, bilstm or seq2seq.", "Decoding", "the first")
]
Steps = Annotated[int | None, option("Steps of descent, tailored or warm-start.", "Decoding")]
Rate = Annotated[float | None, option("The size of those steps.", "Decoding")]


def read_corpus(
    corpus: str, column: str | None, word_column: str | None, comments: bool
) -> "list[Tagged]":
    from ...corpus import read_tagged

    sentences = read_tagged(corpus, column, word_column=word_column, comments=comments)
    if not (listed := [sentence for sentence in sentences if sentence]):
        raise InputError("there are no tagged sentences", corpus)
    return [*listed]


def open_tagger(
    path: Path,
    scheme: str | None = None,
    beam: float | None = None,
    decoder: str | None = None,
    architecture: str | None = None,
    steps: int | None = None,
    rate: float | None = None,
) -> "Tagger":
    from ...tagging import FeatureCRFTagger, load_tagger

    tagger = load_tagger(path)
    if isinstance(tagger, FeatureCRFTagger):
        raise InputError("reads your own features and not words, so use it from Python", path)
    if scheme is not None:
        tagger = tagger.with_scheme(None if scheme.lower() == "none" else scheme)
    if beam is not None:
        if not hasattr(tagger, "with_beam"):
            if hasattr(tagger, "with_decoder"):
                raise InputError("is a BiLSTM-CRF, which takes --decoder and not --beam", path)
            raise InputError("is an induced HMM, which has no --beam", path)
        tagger = tagger.with_beam(beam)
    if (decoder, architecture, steps, rate) != (None,) * 4:
        if not hasattr(tagger, "with_decoder"):
            raise InputError("is not a BiLSTM-CRF, so it has no --decoder or its options", path)
        if decoder is None:
            raise InputError("--architecture, --steps and --rate go with a --decoder.")
        kind = architecture and architecture.lower()
        tagger = tagger.with_decoder(decoder.lower(), architecture=kind, steps=steps, rate=rate)
    return tagger
