"""What `--out` and `--resume` mean in every long command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import InputError
from ..core.saving import remove_partials, require_file
from ..core.team import team


@contextmanager
def resumable(out: Path, resume: bool, *inputs: str | None) -> Iterator[Path | None]:
    """Gives the checkpoint's path, and deletes that file once the block has written `out`.

    A device or a pipe has no checkpoint beside it.
    """
    checkpoint = team().from_leader(lambda: _checked(out, resume, inputs))
    try:
        yield checkpoint
    except BaseException as error:
        is_its_fault = isinstance(error, InputError) and str(checkpoint) in str(error)
        if team().leads and checkpoint and checkpoint.exists() and not is_its_fault:
            error.add_note(f"The work so far is in {checkpoint}. Add --resume to go on from it.")
        raise
    if team().leads and checkpoint:
        checkpoint.unlink(missing_ok=True)
        remove_partials(checkpoint)
        remove_partials(out)


def refuse_overwriting(out: Path, *inputs: str | Path | None) -> None:
    if any(out.is_file() and Path(each).exists() and out.samefile(each) for each in inputs if each):
        raise InputError("is an input; name another file for --out", out)


def _checked(out: Path, resume: bool, inputs: tuple[str | None, ...]) -> Path | None:
    require_file(out)
    refuse_overwriting(out, *inputs)
    if out.exists() and not out.is_file():
        return None
    checkpoint = out.resolve() if out.is_symlink() else out
    checkpoint = checkpoint.with_name(f"{checkpoint.name}.checkpoint")
    if checkpoint.exists() and not resume:
        raise InputError("is an unfinished run. Go on with --resume, or delete it.", checkpoint)
    return checkpoint
