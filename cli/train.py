"""`parsegym train`: learn a priority for a grammar."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core import InputError
from ..core.distributed import process_group
from .common.launch import refuse_launch, together
from .common.options import Code, Jobs, Model, Resume, Seed, Treebank, progress_bar
from .common.resuming import resumable
from .common.user_code import import_code

if TYPE_CHECKING:
    from ..agents import Epoch, Report

_STEPS = 1_000_000


def train(
    treebank: Treebank,
    model: Model,
    out: Annotated[Path, typer.Option(help="Where to save the model.")],
    priority: Annotated[
        str | None,
        typer.Option(
            help="linear or neural, or the kind of your own scorer.",
            show_default="that of the model's scorer, or else linear",
        ),
    ] = None,
    alpha: Annotated[
        float, typer.Option(help="The worth of a pop a word, in accuracy from 0 to 1.")
    ] = 0.001,
    seed: Seed = 0,
    features: Annotated[
        str,
        typer.Option(help="rich, or paper if linear; then, after commas, features of your own."),
    ] = "rich",
    bounds: Annotated[
        str | None,
        typer.Option(help="An outside estimate as a feature: context, projected or posterior."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(help="For a neural priority: a Hugging Face name or folder.")
    ] = None,
    freeze_encoder: Annotated[
        bool, typer.Option("--freeze-encoder", help="Do not fine-tune that encoder.")
    ] = False,
    device: Annotated[str, typer.Option(help="Where a network trains, such as cuda.")] = "cpu",
    epochs: Annotated[int, typer.Option(help="Of policy gradient; 0 stops before it.")] = 16,
    scorer_epochs: Annotated[
        int | None,
        typer.Option(help="Of the supervised start.", show_default="3, or 12 for a new network"),
    ] = None,
    start: Annotated[
        str, typer.Option(help="supervised, or ucs: from uniform-cost search, with nothing fitted.")
    ] = "supervised",
    explore: Annotated[
        bool, typer.Option(help="Add a line search and evolution steps to the gradient.")
    ] = True,
    delta: Annotated[float, typer.Option(help="The oracle's share of the first epoch.")] = 1.0,
    decay: Annotated[
        float,
        typer.Option(
            help="Multiplies it each epoch, and the last of several has 0. "
            "1, with --no-explore, is imitation alone."
        ),
    ] = 0.8,
    algorithm: Annotated[
        str, typer.Option(help="pg, or ppo for MaskablePPO over a window of candidates.")
    ] = "pg",
    steps: Annotated[int, typer.Option(help="For ppo: steps of the environment.")] = _STEPS,
    warm_start: Annotated[bool, typer.Option(help="For ppo: first imitate the oracle.")] = True,
    tensorboard: Annotated[
        Path | None,
        typer.Option(help="A folder for logs.", show_default="none, or OUT.logs for ppo"),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Use the model's grammar, but not its priority.")
    ] = False,
    function_tags: Annotated[
        bool, typer.Option("--function-tags", help="Learn them too, for labels such as NP-SBJ.")
    ] = False,
    jobs: Jobs = 1,
    resume: Resume = False,
    code: Code = None,
) -> None:
    """Train a priority by δ-oracle policy gradient."""
    import_code(code)
    from ..agents import TrainingSettings
    from ..grammar.pcfg import refuse_notation
    from ..oracles import DeltaSchedule

    refuse_notation(out)
    settings = TrainingSettings(
        epochs,
        DeltaSchedule(delta, decay),
        explore,
        scorer_epochs=scorer_epochs,
        start=start,
        freeze_encoder=freeze_encoder,
    )
    if algorithm not in ("pg", "ppo"):
        raise InputError(f"--algorithm is {algorithm!r}, but must be pg or ppo")
    # The first release took these with either algorithm, so they are not refused.
    for_pg = settings != TrainingSettings() or priority is not None
    if algorithm == "pg" and (steps != _STEPS or not warm_start):
        _say("--steps and --no-warm-start have no effect, since they are for --algorithm ppo")
    if algorithm == "ppo":
        if encoder or freeze_encoder or bounds or features != "rich" or jobs > 1:
            raise InputError("--encoder, --bounds, --features and --jobs are for --algorithm pg")
        if start != "supervised" or not explore or function_tags:
            raise InputError("--start, --no-explore and --function-tags are for --algorithm pg")
        refuse_launch("--algorithm ppo")
        if for_pg:
            _say("--priority, --epochs, --scorer-epochs, --delta and --decay have no effect on ppo")
        logs = tensorboard or out.with_name(f"{out.name}.logs")
        run = partial(_ppo(), steps=steps, warm=warm_start, tensorboard=logs, log=print_epoch)
    else:
        run = partial(
            _train_watched,
            tensorboard=tensorboard,
            priority=priority,
            features=features,
            bounds=bounds,
            encoder=encoder,
            settings=settings,
            function_tags=function_tags,
        )
    run = partial(run, alpha=alpha, seed=seed, device=device)
    stages = ["ppo"] if algorithm == "ppo" else ["scorer", "policy"]
    saving = partial(resumable, out, resume, stages)
    together(partial(_train, run, treebank, model, fresh, out, saving), jobs, treebank, device)


def _train(
    run: Callable[..., Any],
    treebank: str,
    model: str,
    fresh: bool,
    out: Path,
    saving: Callable[[], Any],
) -> None:
    from ..agents import Parser

    with saving() as checkpoint, progress_bar() as show, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say(str(message))
        start = Parser.load(model)
        trained = run(
            treebank, start.grammar() if fresh else start, checkpoint=checkpoint, progress=show
        )
        if process_group().is_main:
            trained.save(out)
        best = max(trained.priority.origin["log"], key=lambda line: line["reward"])
        _say(f"Saved {out}, from its best epoch, {best['epoch'] or 'the start'}")


def _train_watched(
    *arguments: Any, progress: Callable[[str, int, int], None], **keywords: Any
) -> Any:
    """Train, with a line for each epoch, and the latest figures on the progress bar."""
    from ..agents import train

    latest = [""]

    def watch(report: "Report") -> None:
        latest[0] = (
            f"δ {report.delta:.3f}  held-out reward {report.reward:.4f}  F1 {report.f1:.1f}  "
            f"pops {report.pops:,.1f}  entropy {report.entropy:.2f}"
        )
        names = {"supervised": f"scorer {report.epoch}", "policy": f"epoch {report.epoch}"}
        _say(f"{names.get(report.stage, 'start'):<9} {latest[0]}")

    def show(stage: str, done: int, total: int) -> None:
        progress(f"{stage}\n{latest[0]}".strip(), done, total)

    return train(*arguments, watch=watch, progress=show, **keywords)


def _say(message: str) -> None:
    if process_group().is_main:
        typer.echo(message, err=True)


def _ppo() -> Any:
    try:
        from ..agents.sb3 import train_ppo
    except ImportError as error:
        raise InputError(
            f"--algorithm ppo needs {error.name}: pip install 'parsegym[sb3]'"
        ) from error
    return train_ppo


def print_epoch(line: "Epoch") -> None:
    stage = (
        "start" + " " * 12 if line.delta is None else f"epoch {line.epoch:<3} δ {line.delta:.3f}"
    )
    typer.echo(f"{stage}  held-out reward {line.reward:.4f}  pops {line.pops:,.1f}", err=True)
