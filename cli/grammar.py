"""`parsegym grammar`: estimate a grammar from a treebank."""

from pathlib import Path
from typing import Annotated

import typer


def grammar(
    treebank: Annotated[str, typer.Argument(help="Trees: a file, .gz, folder or name:split.")],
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
    seed: Annotated[int, typer.Option(help="Fixes the result of split-merge training.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(help="Threads to train with.", show_default="one a core")
    ] = None,
) -> None:
    """Estimate a grammar from a treebank."""
    from rich.console import Console
    from rich.progress import Progress

    from ..grammar import induce
    from ..grammar.pcfg import refuse_notation

    refuse_notation(out)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Estimating the grammar", total=None)
        induced = induce(
            treebank,
            vertical=vertical,
            horizontal=horizontal,
            splits=splits,
            seed=seed,
            jobs=jobs,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    induced.save(out)
    typer.echo(f"Saved {out}: {induced}", err=True)
