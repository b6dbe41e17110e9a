"""`parsegym curve`: accuracy against cost, for models and the baselines on their grammars."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.distributed import process_group
from .common.launch import together
from .common.options import Code, Jobs, Limit, Treebank, progress_bar
from .common.user_code import import_code

if TYPE_CHECKING:
    from ..eval import Curve


def curve(
    treebank: Treebank,
    model: Annotated[list[str], typer.Option(help="One or more models, such as one for each α.")],
    out: Annotated[Path, typer.Option(help="The folder for curve.json and curve.png.")],
    more_models: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(
            help="A baseline to draw; repeat it for more.",
            show_default="those that suit the models",
        ),
    ] = None,
    max_length: Annotated[int, typer.Option(min=1, help="Leave out sentences of more words.")] = 40,
    limit: Limit = None,
    jobs: Jobs = 1,
    code: Code = None,
) -> None:
    """Draw F1 against pops and seconds, beside the baselines."""
    import_code(code)
    models = model + (more_models or [])
    together(partial(_draw, treebank, models, search, max_length, limit, out), jobs, treebank)


def _draw(
    treebank: str,
    models: list[str],
    search: list[str] | None,
    max_length: int,
    limit: int | None,
    out: Path,
) -> None:
    from ..agents import Parser
    from ..core.saving import require_folder
    from ..eval import curves
    from ..eval.baselines import with_baselines

    process_group().from_main(lambda: require_folder(out))
    lines = with_baselines([Parser.load(name) for name in models], search)
    with progress_bar() as show:
        drawn = curves.curve(
            lines,
            treebank,
            max_length=max_length,
            limit=limit,
            title=Path(treebank).name,
            progress=partial(show, "Parsing"),
        )
    if process_group().is_main:
        save_curve(drawn, out)


def save_curve(drawn: "Curve", folder: Path) -> None:
    """Write the files, and print the points as a table."""
    drawn.save(folder)
    names = [f"{name} {found.setting}".strip() for name, found in drawn.points]
    width = max(map(len, names))
    typer.echo(f"{'A sentence':{width}}      F1       pops     pushes        ms")
    for name, (_, found) in zip(names, drawn.points, strict=True):
        pops, pushes, seconds = (found.work[cost].mean() for cost in ("pops", "pushes", "seconds"))
        figures = f"{found.quality:7.2f} {pops:10,.0f} {pushes:10,.0f} {1000 * seconds:9.3f}"
        typer.echo(f"{name:{width}} {figures}")
    typer.echo(f"Saved {folder / 'curve.json'} and {folder / 'curve.png'}", err=True)
