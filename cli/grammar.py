"""`parsegym grammar`: estimate a grammar from a treebank."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .common.conventions import (
    DropLabels,
    EmptyTags,
    EmptyWords,
    FunctionMarks,
    LemmaMark,
    Punctuation,
    Roots,
    Terminals,
    conventions_from,
)
from .common.launch import refuse_launch
from .common.options import Resume, Seed, Treebank, progress_bar
from .common.resuming import resumable


def grammar(
    treebank: Treebank,
    out: Annotated[Path, typer.Option(help="Where to save the grammar.")],
    splits: Annotated[
        int, typer.Option(help="Cycles of split-merge training, from 0 to 6, for latent symbols.")
    ] = 0,
    vertical: Annotated[
        int | None,
        typer.Option(
            help="Labels that a phrase records: its own and its ancestors'.",
            show_default="2, or 1 with --splits",
        ),
    ] = None,
    horizontal: Annotated[
        int | None,
        typer.Option(
            help="Children that a part-built phrase records.", show_default="1, or 0 with --splits"
        ),
    ] = None,
    seed: Seed = 0,
    jobs: Annotated[
        int | None, typer.Option(help="Threads to train with.", show_default="one a core")
    ] = None,
    resume: Resume = False,
    roots: Roots = None,
    empty_tags: EmptyTags = None,
    function_marks: FunctionMarks = None,
    punctuation: Punctuation = None,
    empty_words: EmptyWords = None,
    drop_labels: DropLabels = None,
    terminals: Terminals = None,
    lemma_mark: LemmaMark = None,
) -> None:
    """Estimate a grammar from a treebank."""
    from ..grammar import induce
    from ..grammar.pcfg import refuse_notation

    refuse_notation(out)
    refuse_launch("parsegym grammar")
    conventions = conventions_from(
        roots,
        empty_tags,
        function_marks,
        punctuation,
        empty_words,
        drop_labels,
        terminals,
        lemma_mark,
    )
    stages = ["grammar"] if splits else []
    with resumable(out, resume, stages) as checkpoint, progress_bar() as show:
        induced = induce(
            treebank,
            vertical=vertical,
            horizontal=horizontal,
            splits=splits,
            conventions=conventions,
            seed=seed,
            jobs=jobs,
            checkpoint=checkpoint,
            progress=partial(show, "Splitting and merging"),
        )
        induced.save(out)
    typer.echo(f"Saved {out}: {induced}", err=True)
