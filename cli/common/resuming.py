"""What `--out` and `--resume` mean in every long command."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...core import InputError
from ...core.checkpoint import require_stages
from ...core.distributed import process_group
from ...core.saving import is_stream, remove_partials, require_file


@contextmanager
def resumable(
    out: Path, resume: bool, stages: Collection[str], *inputs: str | None
) -> Iterator[Path | None]:
    """Gives the checkpoint's path, and deletes that file once the block has written `out`.

    A device or a pipe has no checkpoint beside it.

    Args:
        stages: those that this job may keep in its checkpoint.
    """

    def claim() -> Path | None:
        require_file(out)
        refuse_overwriting(out, *inputs)
        if is_stream(out):
            return None
        target = out.resolve() if out.is_symlink() else out
        held.enter_context(_sole_writer(target))
        path = target.with_name(f"{target.name}.checkpoint")
        if path.exists() and not resume:
            raise InputError("is an unfinished run. Go on with --resume, or delete it.", path)
        require_stages(path, stages)
        return path

    with ExitStack() as held:
        checkpoint = process_group().from_main(claim)
        try:
            yield checkpoint
        except BaseException as error:
            is_its_fault = isinstance(error, InputError) and str(checkpoint) in str(error)
            if process_group().is_main and checkpoint and checkpoint.exists() and not is_its_fault:
                error.add_note(f"The work so far is in {checkpoint}. Add --resume to go on.")
            raise
        if process_group().is_main and checkpoint:
            checkpoint.unlink(missing_ok=True)
            remove_partials(checkpoint)
            remove_partials(out)


def refuse_overwriting(out: Path, *inputs: str | Path | None) -> None:
    for source in map(Path, filter(None, inputs)):
        if source.is_file() and out.is_file() and out.samefile(source):
            raise InputError("is an input; name another file for --out", out)
        if source.is_dir() and out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"would be read as part of {source}; put --out elsewhere", out)


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    path = out.with_name(f".{out.name}.lock")
    lock = FileLock(path, timeout=0)
    try:
        with suppress(NotImplementedError):  # some clusters' file systems have no locks
            lock.acquire()
    except Timeout as error:
        raise InputError("is being written by another run", out) from error
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
