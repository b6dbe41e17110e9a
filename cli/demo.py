"""`parsegym demo`: a grammar, policies for several α, and their curve."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .common.options import Seed, progress_bar
from .curve import save_curve

_ALPHAS = (0.03, 0.01, 0.001, 0.0001)
MODEL_FILES = {alpha: f"linear-{alpha}.model" for alpha in _ALPHAS}
_MAX_LENGTH = 40
_SENTENCES = 300  # uniform-cost search takes a third of a second for each, on a real treebank


def demo(
    treebank: Annotated[
        str,
        typer.Option(help="A named data set, or trees of which a fifth are kept for the curve."),
    ] = "sample",
    out: Annotated[Path, typer.Option(help="The folder for the curve and the models.")] = Path(
        "out/demo"
    ),
    seed: Seed = 0,
) -> None:
    """Induce a grammar, train linear priorities, and draw their curve beside the exact parsers."""
    from ..agents import TrainingSettings, train
    from ..core.saving import require_folder
    from ..corpus.splitting import train_and_dev
    from ..eval import curve
    from ..grammar import induce

    require_folder(out)
    training, dev = train_and_dev(treebank, _MAX_LENGTH)
    grammar = induce(training)
    typer.echo(f"A grammar of {grammar}, from {len(training):,} trees", err=True)
    with progress_bar() as show:
        settings = TrainingSettings(epochs=0)
        start = train(training, grammar, seed=seed, settings=settings, progress=show)
        policies, settings = [], TrainingSettings(epochs=4)
        for alpha in _ALPHAS:
            typer.echo(f"Training for α = {alpha}", err=True)
            policy = train(
                training, start, alpha=alpha, seed=seed, settings=settings, progress=show
            )
            policy.save(out / MODEL_FILES[alpha])
            policies.append(policy)
        lines = {
            "linear": policies,
            "fom": [start.with_search("fom", overtime=times) for times in (1, 2, 4)],
            "ucs": start.with_search("ucs"),
            "cky": start.with_search("cky"),
        }
        spread = dev[:: -(-len(dev) // _SENTENCES)]
        drawn = curve(lines, spread, title=Path(treebank).name, progress=partial(show, "Parsing"))
    save_curve(drawn, out)
