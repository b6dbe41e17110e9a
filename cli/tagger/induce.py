"""`parsegym tagger induce`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...core import InputError
from ..common.launch import refuse_launch
from ..common.options import Resume, progress_bar
from ..common.resuming import resumable
from .options import Column, Comments, WordColumn, read_corpus


class Inference(StrEnum):
    RANDOMIZED = "randomized"
    TOP_K = "top-k"
    EXACT = "exact"


def induce(
    text: Annotated[
        str,
        typer.Argument(help="One tokenized sentence a line, CoNLL-U or columns; or a name:split."),
    ],
    out: Annotated[Path, typer.Option(help="Where to save the tagger.")],
    states: Annotated[int, typer.Option(help="Hidden states.")] = 2048,
    memory: Annotated[
        float, typer.Option(help="The cap in MB on the model, its optimizer and inference.")
    ] = 64,
    inference: Annotated[
        Inference, typer.Option(case_sensitive=False, help="How training sums over states.")
    ] = Inference.RANDOMIZED,
    slots: Annotated[
        int | None, typer.Option(help="States visited at each word.", show_default="32")
    ] = None,
    width: Annotated[int, typer.Option(help="The size of a state's vectors.")] = 48,
    vocabulary: Annotated[int, typer.Option(help="Words and classes of rare words.")] = 2000,
    epochs: Annotated[int, typer.Option(help="Passes.")] = 2,
    tags: Annotated[
        str | None,
        typer.Option(help="Tagged sentences that name the states.", show_default="their numbers"),
    ] = None,
    dev: Annotated[str | None, typer.Option(help="Text to report the exact perplexity of.")] = None,
    seed: Annotated[int, typer.Option(help="Fixes the result.")] = 0,
    resume: Resume = False,
    column: Column = None,
    word_column: WordColumn = None,
    comments: Comments = False,
) -> None:
    """Learn an HMM of thousands of states from plain text, and save it as a tagger."""
    from ...tagging.induced.tagger import NeuralHMMTagger, load_sentences

    if slots is not None and inference is Inference.EXACT:
        raise InputError("--slots is for randomized and top-k inference; exact visits every state.")
    if tags is None and (column or word_column or comments):
        raise InputError("--column, --word-column and --comments describe the file of --tags.")
    refuse_launch("parsegym tagger induce")
    with resumable(out, resume, ["neural-hmm"]) as checkpoint:
        tagged = None if tags is None else read_corpus(tags, column, word_column, comments)
        held_out = None if dev is None else load_sentences(dev)
        with progress_bar() as show:
            tagger = NeuralHMMTagger.train(
                text,
                checkpoint=checkpoint,
                progress=partial(show, "Training"),
                states=states,
                memory=memory,
                inference=inference.value,
                width=width,
                vocabulary=vocabulary,
                epochs=epochs,
                seed=seed,
                **({} if slots is None else {"slots": slots}),
            )
        if tagged is not None:
            tagger = tagger.with_tags(tagged)
            tagger.made["column"] = column
        tagger.save(out)
    typer.echo(f"Saved {out}: {states:,} states, from {tagger.made['tokens']:,} tokens", err=True)
    if held_out is not None:
        typer.echo(f"Perplexity {tagger.perplexity(held_out):.2f}")
