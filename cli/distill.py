"""`parsegym distill`: teach a small network with a larger model's parses of plain text."""

from pathlib import Path
from typing import Annotated

import typer

from .common.launch import refuse_launch
from .common.options import Code, Resume, Seed, progress_bar
from .common.resuming import resumable
from .common.user_code import import_code


def distill(
    text: Annotated[
        str, typer.Argument(help="A file, .gz or folder, with one tokenized sentence a line.")
    ],
    out: Annotated[Path, typer.Option(help="Where to save the student.")],
    teacher: Annotated[
        str, typer.Option(help="A saved model, a saved grammar or a bundled name.")
    ] = "english",
    treebank: Annotated[str | None, typer.Option(help="Gold trees to learn from too.")] = None,
    size: Annotated[str, typer.Option(help="small, medium or large.")] = "small",
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the text and trees.")] = 10,
    max_length: Annotated[int, typer.Option(min=1, help="Skip lines of more words.")] = 100,
    device: Annotated[str, typer.Option(help="Where networks run, such as cuda.")] = "cpu",
    seed: Seed = 0,
    resume: Resume = False,
    code: Code = None,
) -> None:
    """Label plain text with any model, and train a small one on the result."""
    import_code(code)
    from ..agents.training.neural import distillation
    from ..grammar.pcfg import refuse_notation

    refuse_notation(out)
    refuse_launch("distill")
    saving = resumable(out, resume, distillation.STAGES)
    with saving as checkpoint, progress_bar() as show:
        student = distillation.distill(
            text,
            teacher,
            treebank,
            size=size,
            epochs=epochs,
            max_length=max_length,
            device=device,
            seed=seed,
            checkpoint=checkpoint,
            progress=show,
        )
        student.save(out)
    typer.echo(f"Saved {out}", err=True)
