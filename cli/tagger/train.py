"""`parsegym tagger train`."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core import InputError
from ..common.launch import refuse_launch
from ..common.options import Resume, progress_bar
from ..common.resuming import resumable
from .options import (
    Column,
    Comments,
    CorpusArgument,
    WordColumn,
    option,
    read_corpus,
)

if TYPE_CHECKING:
    from ...tagging import Tagger
    from ...tagging.data import Tagged


class Kind(StrEnum):
    HMM = "hmm"
    CRF = "crf"
    VOCRF = "vocrf"
    BILSTM_CRF = "bilstm-crf"


_LEARNING = ("dev", "epochs", "dropout")
_TAKES = {
    Kind.HMM: ("order", "transitions", "emissions", "suffixes"),
    Kind.CRF: ("order", "features", "failure_arcs", *_LEARNING),
    Kind.VOCRF: ("budget", "selection", "penalty", "features", "failure_arcs", *_LEARNING),
    Kind.BILSTM_CRF: ("embeddings", "characters", "hidden", "network", "local", *_LEARNING),
}
_DEFAULT_STATES = 50
_ROLES = ("network", "local")
_HMM, _CRF, _NEURAL = "hmm", "crf and vocrf", "bilstm-crf"


def train(
    context: typer.Context,
    corpus: CorpusArgument,
    out: Annotated[Path, typer.Option(help="Where to save the tagger.")],
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="The model.")] = Kind.CRF,
    order: Annotated[
        int | None,
        typer.Option(help="Earlier tags that a tag sees.", show_default="2 for hmm, 1 for crf"),
    ] = None,
    dev: Annotated[str | None, typer.Option(help="A corpus to choose the best epoch on.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes.", show_default="10")] = None,
    dropout: Annotated[
        float | None, typer.Option(help="The share of features or units hidden in training.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the result.")] = 0,
    resume: Resume = False,
    column: Column = None,
    word_column: WordColumn = None,
    comments: Comments = False,
    transitions: Annotated[
        str | None, option("Smoothing for tag n-grams, such as kneser-ney(add-one).", _HMM)
    ] = None,
    emissions: Annotated[str | None, option("Smoothing for p(word | tag).", _HMM)] = None,
    suffixes: Annotated[str | None, option("Smoothing for unknown words' endings.", _HMM)] = None,
    budget: Annotated[
        int | None, option("vocrf: the most arcs, states × tags.", _CRF, "50 × tags")
    ] = None,
    selection: Annotated[
        str | None, option("vocrf: how states are chosen, saliency or lasso.", _CRF, "saliency")
    ] = None,
    penalty: Annotated[
        float | None, option("vocrf: the group lasso's weight, in place of a budget.", _CRF)
    ] = None,
    features: Annotated[str | None, option("rich or basic.", _CRF, "rich")] = None,
    failure_arcs: Annotated[
        bool | None,
        option(
            "Weigh only tag strings seen, and sum by failure arcs.", _CRF, False, "--failure-arcs"
        ),
    ] = None,
    embeddings: Annotated[
        str | None, option("A GloVe or word2vec text file, or a Hugging Face model.", _NEURAL)
    ] = None,
    characters: Annotated[bool | None, option("Read words' letters.", _NEURAL, "yes")] = None,
    hidden: Annotated[int | None, option("The size of each LSTM.", _NEURAL, "100")] = None,
    network: Annotated[
        list[str] | None,
        option("Also train an inference network: cnn, bilstm or seq2seq. Repeatable.", _NEURAL),
    ] = None,
    local: Annotated[
        list[str] | None, option("Also train a local baseline, likewise.", _NEURAL)
    ] = None,
) -> None:
    """Train a tagger and save it."""
    from ...tagging import CRFTagger, HMMTagger
    from ...tagging.data import corpus_name

    given = {
        name: value
        for name, value in context.params.items()
        if any(name in names for names in _TAKES.values()) and value not in (None, (), [])
    }
    for name in given:
        if name not in _TAKES[kind]:
            kinds = " or ".join(other for other, names in _TAKES.items() if name in names)
            raise InputError(f"--{name.replace('_', '-')} is for --kind {kinds}, not {kind}.")
    _refuse_early(kind, given)
    refuse_launch("parsegym tagger train")
    stages = {Kind.HMM: [], Kind.BILSTM_CRF: ["bilstm-crf"]}.get(kind, ["crf"])
    stages += [f"{role}-{name.lower()}" for role in _ROLES for name in given.get(role, ())]
    saving = resumable(out, resume, stages)
    with saving as checkpoint, progress_bar() as show:
        sentences = read_corpus(corpus, column, word_column, comments)
        if dev is not None:
            given["dev"] = read_corpus(dev, column, word_column, comments)
        if kind is Kind.VOCRF and penalty is None:
            tags = {tag for sentence in sentences for _, tag in sentence}
            given.setdefault("budget", _DEFAULT_STATES * len(tags))
        if kind is not Kind.HMM:
            given |= {"seed": seed, "checkpoint": checkpoint}

        tagger: Tagger
        if kind is Kind.HMM:
            tagger = HMMTagger.train(sentences, **given)
        elif kind is Kind.BILSTM_CRF:
            tagger = _train_neural(sentences, given, show)
        else:
            tagger = CRFTagger.train(sentences, progress=partial(show, "Training"), **given)
        tagger.made |= {"corpus": corpus_name(corpus), "column": column}
        tagger.save(out)
    arcs = f", {tagger.arcs:,} arcs" if isinstance(tagger, CRFTagger) else ""
    tokens = tagger.made["tokens"]
    typer.echo(f"Saved {out}: {len(tagger.tags)} tags{arcs}, from {tokens:,} tokens", err=True)


def _refuse_early(kind: Kind, given: dict[str, Any]) -> None:
    """Settings that no corpus could suit, before one is read."""
    from ...tagging.crf.training import CRFSettings
    from ...tagging.hmm.tagger import require_order

    settings = {name: value for name, value in given.items() if name != "dev"}
    if kind is Kind.HMM:
        require_order(settings.get("order", 2))
    elif kind is not Kind.BILSTM_CRF:
        if kind is Kind.VOCRF and "penalty" not in settings:
            settings.setdefault("budget", 1)
        CRFSettings(**settings)


def _train_neural(
    sentences: "list[Tagged]", settings: dict[str, Any], show: Callable[[str, int, int], None]
) -> "Tagger":
    from ...tagging.neural.bilstm_crf import BiLSTMCRFTagger, require_architecture

    wanted = [(role, kind.lower()) for role in _ROLES for kind in settings.pop(role, ())]
    for _, architecture in wanted:
        require_architecture(architecture)
    tagger = BiLSTMCRFTagger.train(
        sentences, progress=partial(show, "Training the CRF"), **settings
    )
    shared = {name: settings[name] for name in ("dev", "epochs", "checkpoint") if name in settings}
    for role, architecture in wanted:
        progress = partial(show, f"Training the {architecture} {role}")
        tagger = tagger.train_network(
            sentences, architecture, local=role == "local", progress=progress, **shared
        )
    return tagger
